"""Messages, and the groups of them that stay or go together."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import ClassVar, Literal

from msgspec import Struct

from gateway.layouts import Place
from gateway.prompt.hits import Hit
from gateway.prompt.parts import Attachment, Part, Prose
from gateway.prompt.results import Result


class Role(Enum):
    SYSTEM = auto()
    USER = auto()
    ANSWER = auto()  # the assistant speaking to the user
    CALL = auto()  # all else from the assistant's side: calls, reasoning, and what the gateway does not know
    RESULT = auto()  # carries tool results, whatever else it holds


# An enum's members are slow to look up, and these are needed for every message.
SYSTEM, USER, ANSWER, CALL, RESULT = Role
PLACES: dict[Role, Place] = {SYSTEM: "system", USER: "user"}  # the turns whose own text may hold hits


class Turn(Part, gc=False):
    """One message. `tokens` is all that it is billed, framing included."""

    kind: ClassVar[Literal["turn"]] = "turn"

    index: int  # in the request's list of messages, or -1 for text outside that list
    role: Role
    prose: Sequence[Prose] = ()
    results: Sequence[Result] = ()
    hits: Sequence[Hit] = ()
    attachments: Sequence[Attachment] = ()
    call_index: int | None = None  # of the earliest turn whose call it answers
    answers_stored_call: bool = False  # one that only the provider has, so it must be sent


class Group(Struct, gc=False):
    """Turns that stay or go together: an exchange, or a step's reasoning, calls and results."""

    turns: Sequence[Turn]
    tokens: int
    cleared_tokens: int  # with every result and hit cleared
    spoken_turns: int  # the user's messages and the answers, which `history_window_turns` counts
    clearable: list[Result | Hit]
    result_count: int


def grouped(turns: Sequence[Turn]) -> Group:
    tokens = saved = spoken = hits = 0
    clearable: list[Result | Hit] = []
    for turn in turns:
        tokens += turn.tokens
        if turn.role is USER or turn.role is ANSWER:
            spoken += 1
        if turn.results:
            for result in turn.results:
                saved += result.tokens - result.cleared_tokens
                clearable.append(result)
        if turn.hits:
            saved += sum([hit.tokens for hit in turn.hits])
            hits += len(turn.hits)
            clearable += turn.hits
    return Group(turns, tokens, tokens - saved, spoken, clearable, len(clearable) - hits)


def steps_of(turns: Sequence[Turn]) -> list[Group]:
    """A step begins where the assistant speaks again after results."""
    starts: list[int] = []
    answered = True
    for position, turn in enumerate(turns):
        if not starts or (answered and turn.role is not RESULT):
            starts.append(position)
        answered = turn.role is RESULT
        if turn.call_index is not None:
            _join_with_call(starts, turns, turn.call_index)
    return _groups(turns, starts)


def exchanges_of(turns: Sequence[Turn]) -> list[Group]:
    """An exchange begins at each user message."""
    starts: list[int] = []
    for position, turn in enumerate(turns):
        if turn.role is USER or not starts:
            starts.append(position)
        if turn.call_index is not None:
            _join_with_call(starts, turns, turn.call_index)
    return _groups(turns, starts)


def _join_with_call(starts: list[int], turns: Sequence[Turn], call_index: int) -> None:
    """No group may start between a call and its result."""
    while len(starts) > 1 and turns[starts[-1]].index > call_index:
        starts.pop()


def _groups(turns: Sequence[Turn], starts: list[int]) -> list[Group]:
    return [grouped(turns[start:end]) for start, end in zip(starts, [*starts[1:], len(turns)], strict=False)]
