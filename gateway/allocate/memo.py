"""A bounded memory of work that the next request of a conversation would repeat. It holds numbers, never text."""

from typing import Generic, TypeVar

_T = TypeVar("_T")


class Memo(Generic[_T]):
    """Two generations, each of about `capacity` in the weights that `put` is given."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._weight = 0
        self._recent: dict[int, tuple[_T, int]] = {}
        self._earlier: dict[int, tuple[_T, int]] = {}

    def get(self, key: int) -> _T | None:
        if found := self._recent.get(key):
            return found[0]
        return self.put(key, *found) if (found := self._earlier.get(key)) else None

    def put(self, key: int, value: _T, weight: int) -> _T:
        if self._weight > self._capacity:
            self._earlier, self._recent, self._weight = self._recent, {}, 0
        self._recent[key] = value, weight
        self._weight += weight + 1
        return value
