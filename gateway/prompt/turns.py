"""A message, and what it is to the conversation."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import ClassVar, Literal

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


class Pin(Enum):
    """Why a turn must be sent, whatever its place."""

    NEEDED = auto()  # later turns rely on it, or it answers a call that only the provider has
    LOADS_TOOLS = auto()  # which exist only while it is sent
    SUMMARY = auto()  # until a newer one
    OPENS_LOOP = auto()  # the provider demands it until the loop has ended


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
    instructs: bool = False  # it holds what a user or a delegating agent said
    standing: bool = False  # it holds rules or a skill
    pin: Pin | None = None
