"""What a dialect finds in a request. Each part prices its own smaller forms, so the core needs no JSON."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Protocol

from gateway.allocate.plan import Decision, Rewrite, Subject
from gateway.edits import Edit, Path


class Counter(Protocol):
    def count(self, text: str) -> int: ...

    def beginning(self, text: str, tokens: int, total: int = 0) -> str: ...


class Hit(Subject, gc=False):
    """A retrieved passage with its markup."""

    kind = "hit"

    counter: Counter
    id: str | None
    score: float | None
    weak: bool  # several passages with no sure border between them, so only the token limit applies
    positional: bool  # cited by its position and offsets, so it may only lose its end

    def passage(self) -> str:
        raise NotImplementedError

    def markup_tokens(self) -> int:
        raise NotImplementedError

    def rewritten(self, passage: str) -> Rewrite:
        raise NotImplementedError

    def removal(self) -> Sequence[Edit]:
        raise NotImplementedError


class Prose(Subject, gc=False):
    """A string of a message. Its hits are no part of `text` or `tokens`."""

    path: Path
    text: str
    counter: Counter
    length: int = 0  # of the string with its hits, where it has any


class Attachment(Subject, gc=False):
    """A part of a message that cannot be cut but that the message is valid without, such as an image."""

    path: Path
    removal: Rewrite


class Result(Subject, gc=False):
    """What a tool returned."""

    kind = "tool_result"

    cleared_tokens: int  # as a placeholder, and never more than `tokens`
    id: str | None

    def hits(self) -> Sequence[Hit]:
        raise NotImplementedError

    def with_hits(self, decisions: Sequence[Decision]) -> Rewrite:
        raise NotImplementedError

    def shortened(self, room: int) -> Rewrite | None:
        """Without its hits, and cut to the room. None when no beginning of it fits."""
        raise NotImplementedError

    def clearing(self) -> Sequence[Edit]:
        raise NotImplementedError


class Role(Enum):
    SYSTEM = auto()
    USER = auto()
    ANSWER = auto()  # the assistant speaking to the user
    CALL = auto()  # all else from the assistant's side: calls, reasoning, and what the gateway does not know
    RESULT = auto()  # carries tool results, whatever else it holds


class Turn(Subject, gc=False):
    """One message. `tokens` is all that it is billed, framing included."""

    kind = "turn"

    index: int  # in the request's list of messages, or -1 for text outside that list
    role: Role
    prose: Sequence[Prose] = ()
    results: Sequence[Result] = ()
    hits: Sequence[Hit] = ()
    attachments: Sequence[Attachment] = ()
    needs: int | None = None  # the index of the earliest turn whose call it answers
    anchored: bool = False  # answers a call that the provider has stored, so it must be sent
