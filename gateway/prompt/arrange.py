"""Arranges turns into groups, and finds what is pinned: the question, the task, the summary and the system text."""

from collections.abc import Sequence

from msgspec import Struct

from gateway.prompt.groups import STILL_OPEN, Group, grouped
from gateway.prompt.hits import Hit
from gateway.prompt.results import RESULT_STUB, Result
from gateway.prompt.turns import SYSTEM, Pin, Turn

_LATER_SYSTEM_SHARE = 4  # system text inside the conversation stays, up to a quarter of the prompt's limit


class Prompt(Struct, frozen=True):
    tokens: int
    pinned_tokens: int  # without the hits and the results in what is pinned
    steady_tokens: int  # those of them that every request of this conversation has
    system: list[Turn]  # that is pinned
    groups: list[Group]  # the last is the question or the newest step
    loop_start: int  # the position of the current task, before which all is history
    hits: list[Hit]  # those in what is pinned
    newest_results: list[Result]  # which the model has yet to read

    def pinned_turns(self) -> list[Turn]:
        return self.system + [turn for group in self.groups if group.pinned_until == STILL_OPEN for turn in group.turns]

    def question_text(self) -> str:
        """With the task, and the messages that came with either."""
        start = self.loop_start
        while start and self.groups[start - 1].is_opening and self.groups[start - 1].pinned_until == STILL_OPEN:
            start -= 1
        asked = [group for group in self.groups[start:] if group.pinned_until == STILL_OPEN]
        return "\n".join(
            prose.text for group in asked for turn in group.turns if turn.instructs for prose in turn.prose
        )

    def stub_tokens(self) -> int:
        """What is pinned of the newest results."""
        return sum([min(result.tokens, RESULT_STUB) for result in self.newest_results])

    def history_tokens(self) -> int:
        return sum([group.tokens - group.pinned_tokens for group in self.groups[: self.loop_start]])

    def context_tokens(self) -> int:
        return self.tokens - self.pinned_tokens - self.history_tokens()


def arrange(turns: Sequence[Turn], fixed_tokens: int, limit: int, keep_first_turn: bool) -> Prompt:
    """`fixed_tokens` is what the request costs apart from its turns, and `limit` the most that it may cost."""
    leading, later = _pinned_system(turns, limit)
    system = leading + later
    groups = grouped(turns, fixed_tokens, set(map(id, system)))
    _pin_newest(groups)
    first = _pin_openings(groups, keep_first_turn)
    tokens = fixed_tokens + sum([turn.tokens for turn in turns])
    results = groups[-1].results if groups else []

    system_tokens = fixed_tokens + _without_hits(system) - sum([result.cleared_tokens for result in results])
    pinned_tokens = system_tokens + _price_pins(groups)
    if (excess := pinned_tokens + sum([min(result.tokens, RESULT_STUB) for result in results]) - limit) > 0:
        pinned_tokens = system_tokens + _unpin_lead_ins(groups, excess)

    hits = [hit for turn in system for hit in turn.hits]
    for group in groups:
        if group.hits and group.pinned_until == STILL_OPEN:  # these are not old, so they rank with the others
            hits += group.hits
            group.tokens -= sum([hit.tokens for hit in group.hits])
            group.hits = []
    steady_tokens = fixed_tokens + _without_hits(leading) + sum([group.pinned_tokens for group in groups[:first]])
    loop_start = groups[-1].exchange.start if groups else 0
    return Prompt(tokens, pinned_tokens, steady_tokens, system, groups, loop_start, hits, results)


def _pinned_system(turns: Sequence[Turn], limit: int) -> tuple[list[Turn], list[Turn]]:
    """The system turns before the conversation, and those inside it that stay whatever becomes of their exchange."""
    system = [turn for turn in turns if turn.role is SYSTEM]
    count = next((number for number, turn in enumerate(system) if turn is not turns[number]), len(system))
    leading, later = system[:count], system[count:]
    room = limit // _LATER_SYSTEM_SHARE
    if (excess := sum([turn.tokens for turn in later]) - room) <= 0:
        return leading, later
    # Half the room is freed at a time, or every new note would change the prompt's beginning.
    excess += -excess % max(room // 2, 1)
    summary = next((turn for turn in reversed(later) if turn.pin is Pin.SUMMARY), None)
    newest = next((turn for turn in reversed(later) if turn.pin is None), None)
    pinned = []
    for turn in later:
        if excess <= 0 or turn.hits or turn.pin is Pin.NEEDED or turn is summary or turn is newest:
            pinned.append(turn)
        else:
            excess -= turn.tokens
    return leading, pinned


def _pin_newest(groups: list[Group]) -> None:
    """Pins the last group, and each instruction and summary until a newer one."""
    next_instruction = next_summary = STILL_OPEN
    for position in range(len(groups) - 1, -1, -1):
        group = groups[position]
        if group.instructs:
            group.pinned_until, next_instruction = max(group.pinned_until, next_instruction), position
        if not group.is_marked:
            continue
        pins = {turn.pin for turn in group.turns if turn.role is not SYSTEM}
        if Pin.SUMMARY in pins:
            group.pinned_until, next_summary = max(group.pinned_until, next_summary), position
        if Pin.OPENS_LOOP in pins:
            group.pinned_until = max(group.pinned_until, group.exchange.end)
        if Pin.NEEDED in pins:
            group.pinned_until = STILL_OPEN
    if groups:
        groups[-1].pinned_until = STILL_OPEN


def _pin_openings(groups: list[Group], keep_first_turn: bool) -> int:
    """Pins the user messages that begin an exchange until it ends. Gives how many the first turn pins for good."""
    until = 0
    position = len(groups)
    while position:
        position = groups[position - 1].exchange.start
        group = groups[position]
        if group.is_opening:
            if group.exchange.end > position + 1:  # else it leads in to the next one
                until = group.exchange.end
            group.pinned_until = max(group.pinned_until, until)
    if not keep_first_turn:
        return 0
    position = next((position for position, group in enumerate(groups) if group.is_opening), len(groups))
    while position < len(groups) and groups[position].is_opening:
        groups[position].pinned_until = STILL_OPEN
        position += 1
    return position


def _price_pins(groups: list[Group]) -> int:
    """An exchange with a pinned group also keeps stubs of its user's message and answer, so that roles alternate."""
    pinned = [group for group in groups if group.pinned_until == STILL_OPEN]
    for group in pinned:
        if (exchange := group.exchange).end != STILL_OPEN:
            opening, closing = groups[exchange.start], groups[exchange.end - 1]
            for end in (opening, closing) if opening.is_opening else (closing,):
                end.pinned_tokens = end.stub_tokens()
    for group in pinned:
        group.pinned_tokens = group.cleared_tokens
    return sum([group.pinned_tokens for group in groups])


def _unpin_lead_ins(groups: list[Group], excess: int) -> int:
    """Makes history of the oldest user messages that only lead in to a later one, and gives what is still pinned."""
    question = next((group for group in reversed(groups) if group.instructs), None)
    for position, group in enumerate(groups):
        leads_in = group.is_opening and group.exchange.end == position + 1 and group is not question
        if excess > 0 and leads_in and group.pinned_tokens and group.turns[0].pin is None:
            excess -= group.pinned_tokens
            group.pinned_until = group.pinned_tokens = 0
    return sum([group.pinned_tokens for group in groups])


def _without_hits(turns: list[Turn]) -> int:
    return sum([turn.tokens - sum([hit.tokens for hit in turn.hits]) for turn in turns])
