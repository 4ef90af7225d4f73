"""Pairs results with their calls, in APIs where neither need have an id."""

from collections import defaultdict, deque
from typing import Any

Call = tuple[str, str]  # the tool's name and its arguments


class OpenCalls:
    """The calls of the newest step. Results come in the order of their calls, at least among those of one tool."""

    def __init__(self) -> None:
        self._by_id: dict[str, Call] = {}
        self._in_order: deque[Call] = deque()
        self._by_name: defaultdict[str, deque[Call]] | None = None  # once a result has come out of order

    def begin_step(self) -> None:
        self._in_order.clear()
        self._by_name = None

    def add(self, call_id: Any, call: Call) -> None:
        self._in_order.append(call)
        if type(call_id) is str:
            self._by_id[call_id] = call

    def answered(self, call_id: Any, name: Any) -> Call | None:
        if type(call_id) is str and call_id in self._by_id:
            return self._by_id[call_id]
        if self._by_name is None:
            if not self._in_order or not name or self._in_order[0][0] == name:
                return self._in_order.popleft() if self._in_order else None
            self._by_name = defaultdict(deque)
            for call in self._in_order:
                self._by_name[call[0]].append(call)
        waiting = self._by_name.get(name) if type(name) is str else None
        return waiting.popleft() if waiting else None
