"""Turns a plan into a request, and makes sure that the request is what the plan meant."""

from msgspec import Struct
from msgspec.structs import replace

from gateway.allocate.context import stub_tokens
from gateway.allocate.limits import Limits
from gateway.allocate.plan import Plan
from gateway.allocate.rooms import allocate
from gateway.apis.base.api import Dialect
from gateway.apis.base.reader import Meter, Reader
from gateway.edits import Edit, Remove, edited
from gateway.prompt.arrange import Prompt, arrange
from gateway.prompt.parts import Turn
from gateway.wire import Json

_ATTEMPTS = 24  # each at least doubles the last one's margin
_SHARE_FOR_REPAIRS = 4  # they may take a quarter of the context


class Trim(Struct):
    plan: Plan
    request: Json  # the original itself when nothing changed
    tokens: int


def read(body: Json, dialect: Dialect, meter: Meter, keep_first_turn: bool) -> tuple[Reader, Prompt]:
    reader = dialect.reader(body, meter)
    turns = reader.take_turns()
    return reader, arrange(turns, sum(reader.fixed.values()), keep_first_turn)


def trim(reader: Reader, prompt: Prompt, dialect: Dialect, limits: Limits, keep_first_turn: bool) -> Trim:
    """The result is over `limits.prompt` only when nothing more can go."""
    body, tightened = reader.body, limits
    for attempt in range(_ATTEMPTS):
        plan = allocate(prompt, tightened)
        edits, cuts_turns = _edits_of(plan, dialect)
        if not edits:
            return Trim(plan, body, prompt.tokens)
        repairs = reader.repairs(edits, min(limits.context, limits.prompt) // _SHARE_FOR_REPAIRS)
        request = edited(body, edits + repairs)
        if reader.additive and not repairs and not cuts_turns:
            return Trim(plan, request, prompt.pinned + plan.context + plan.memory)
        # Tokens merge across a splice, and a repair costs some, so count again what will really be sent.
        _, sent = read(request, dialect, reader.meter, keep_first_turn)
        tighter = _tightened(tightened, prompt, plan, [excess << attempt for excess in _excesses(sent, limits)])
        if tighter == tightened:
            break
        tightened = tighter
    return Trim(plan, request, sent.tokens)


def _tightened(limits: Limits, prompt: Prompt, plan: Plan, margins: list[int]) -> Limits:
    """The same limits when nothing is over, or when nothing more can go."""

    def lowered(limit: int, planned: int, margin: int, least: int = 0) -> int:
        return max(min(limit, planned) - margin, least) if margin and limit > least else limit

    return replace(
        limits,
        prompt=lowered(limits.prompt, prompt.pinned + plan.context + plan.memory, margins[0], prompt.pinned),
        context=lowered(limits.context, plan.context, margins[1]),
        memory=lowered(limits.memory, plan.memory, margins[2]),
    )


def _edits_of(plan: Plan, dialect: Dialect) -> tuple[list[Edit], bool]:
    """The edits, and whether any cuts a turn's own text."""
    edits: list[Edit] = []
    cuts_turns = False
    for decision in plan.decisions:
        if type(turn := decision.subject) is not Turn:
            edits += decision.edits
        elif not decision.edits:  # dropped with its group
            edits.append(Remove((dialect.turns_key, turn.index)))
        else:
            edits += decision.edits
            cuts_turns = True
    return edits, cuts_turns


def _excesses(sent: Prompt, limits: Limits) -> tuple[int, int, int]:
    context = sum([part.tokens for part in (*sent.hits, *sent.live)]) + sum([step.tokens for step in sent.steps])
    memory = sum([exchange.tokens for exchange in sent.history])
    return (
        max(sent.tokens - limits.prompt, 0),
        max(context - max(limits.context, stub_tokens(sent)), 0),
        max(memory - limits.memory, 0),
    )
