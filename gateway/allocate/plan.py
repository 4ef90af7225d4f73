"""What the core answers with: decisions, each with its reason."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from msgspec import Struct

from gateway.edits import Edit

Kind = Literal["hit", "turn", "tool_result"]
Action = Literal["kept", "cut", "cleared", "dropped"]


class Subject(Struct, gc=False):
    """Anything that has a price and may be decided on."""

    kind: ClassVar[Kind]

    tokens: int


class Rewrite(Struct, gc=False):
    """A smaller form of a subject: what it then costs, and the edits that make it."""

    tokens: int
    edits: Sequence[Edit]


class Decision(Struct, gc=False):
    subject: Subject
    action: Action
    tokens: int  # that remain
    reason: str | None = None  # the config key to raise
    edits: Sequence[Edit] = ()
    inner: Sequence["Decision"] = ()  # on the hits inside a tool result


def keep(subject: Subject) -> Decision:
    return Decision(subject, "kept", subject.tokens)


def cut(subject: Subject, rewrite: Rewrite, reason: str, inner: Sequence[Decision] = ()) -> Decision:
    return Decision(subject, "cut", rewrite.tokens, reason, rewrite.edits, inner)


def spent(decisions: Sequence[Decision]) -> int:
    return sum([decision.tokens for decision in decisions])


class Plan(Struct):
    """A subject without a decision is kept."""

    decisions: list[Decision]
    context: int  # tokens that the hits and the agent's loop take
    memory: int  # tokens that the history takes
