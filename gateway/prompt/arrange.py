"""Arranges turns into what the core decides on: pinned text, hits, unread results, the loop and the history."""

from collections.abc import Sequence

from msgspec import Struct

from gateway.prompt import pins
from gateway.prompt.groups import STILL_OPEN, Group, grouped
from gateway.prompt.hits import Hit
from gateway.prompt.parts import Form
from gateway.prompt.results import RESULT_STUB, Result
from gateway.prompt.turns import SYSTEM, Pin, Turn

_LATER_SYSTEM_SHARE = 4  # system text inside the conversation stays, up to a quarter of the prompt's limit


class Prompt(Struct, frozen=True):
    tokens: int
    pinned_tokens: int  # without the hits and the results in what is pinned
    steady_tokens: int  # those of them that every request of this conversation has
    system_tokens: int  # those of them that are outside the conversation
    system: list[Turn]  # that is pinned
    groups: list[Group]  # the last is the question or the newest step
    loop_start: int  # the position of the current task, before which all is history
    hits: list[Hit]  # those in what is pinned
    newest_results: list[Result]  # which the model has yet to read
    cuts: list[pins.Cut]  # to text that would be pinned, if it fitted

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
        cut = sum([form.part.tokens - form.tokens for _, forms in self.cuts for _, form in forms])
        return self.tokens - self.pinned_tokens - cut - self.history_tokens()


def arrange(
    turns: Sequence[Turn], fixed_tokens: int, limit: int, keep_first_turn: bool, forms: Sequence[tuple[Turn, Form]] = ()
) -> Prompt:
    """`fixed_tokens` is what the request costs apart from its turns, and `limit` the most that it may cost.

    `forms` are cuts to pinned turns, for a request that did not fit without them.
    """
    leading, later = _pinned_system(turns, limit)
    system = leading + later
    groups = grouped(turns, fixed_tokens, set(map(id, system)))
    cuts = pins.cut_first(groups, forms) if forms else []
    first = pins.pin(groups, keep_first_turn)
    results = groups[-1].results if groups else []

    system_tokens = fixed_tokens + _without_hits(system)
    beyond_placeholders = sum([min(result.tokens, RESULT_STUB) - result.cleared_tokens for result in results])
    cuts += pins.fit(groups, limit - system_tokens - pins.note_tokens(system) - beyond_placeholders, limit)
    pinned_tokens = sum([group.pinned_tokens for group in groups]) - sum([result.cleared_tokens for result in results])

    hits = [hit for turn in system for hit in turn.hits]
    for group in groups:
        if group.hits and group.pinned_until == STILL_OPEN:  # these are not old, so they rank with the others
            hits += group.hits
            group.tokens -= sum([hit.tokens for hit in group.hits])
            group.hits = []
    return Prompt(
        tokens=fixed_tokens + sum([turn.tokens for turn in turns]),
        pinned_tokens=system_tokens + pinned_tokens,
        steady_tokens=fixed_tokens + _without_hits(leading) + sum([group.pinned_tokens for group in groups[:first]]),
        system_tokens=system_tokens,
        system=system,
        groups=groups,
        loop_start=groups[-1].exchange.start if groups else 0,
        hits=hits,
        newest_results=results,
        cuts=cuts,
    )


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
    newest = next((turn for turn in reversed(later) if turn.pin is None), None)
    pinned = []
    for turn in later:
        if excess <= 0 or turn.hits or turn.pin is Pin.NEEDED or turn is newest:
            pinned.append(turn)
        else:
            excess -= turn.tokens
    return leading, pinned


def _without_hits(turns: list[Turn]) -> int:
    return sum([turn.tokens - sum([hit.tokens for hit in turn.hits]) for turn in turns])
