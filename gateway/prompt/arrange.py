"""Arranges turns into what is pinned, the hits, the history and the agent's loop."""

import operator
from collections.abc import Callable, Sequence

from msgspec import Struct

from gateway.prompt.hits import Hit
from gateway.prompt.parts import Part
from gateway.prompt.results import Result
from gateway.prompt.turns import RESULT, SYSTEM, USER, Group, Turn, exchanges_of, steps_of

_TOKENS: Callable[[Part], int] = operator.attrgetter("tokens")


class Prompt(Struct, frozen=True):
    tokens: int
    pinned_tokens: int
    pinned_turns: list[Turn]
    question: list[Turn]
    hits: list[Hit]  # those in the pinned turns
    history: list[Group]  # the exchanges before the question
    older_steps: list[Group]  # of the loop after the question
    newest_results: list[Result]  # of its newest step, whose calls are pinned

    def question_text(self) -> str:
        return "\n".join(prose.text for turn in self.question for prose in turn.prose)


def arrange(turns: Sequence[Turn], fixed_tokens: int, keep_first_turn: bool) -> Prompt:
    """`fixed_tokens` is what the request costs apart from its turns."""
    start, end = _question_bounds(turns)
    question = list(turns[start:end])
    pinned = [turn for turn in turns if turn.role is SYSTEM] + question
    earlier = [turn for turn in turns[:start] if turn.role is not SYSTEM]
    if keep_first_turn and (first := next((n for n, turn in enumerate(earlier) if turn.role is USER), -1)) >= 0:
        pinned.append(earlier.pop(first))
    steps, newest = _split_loop([turn for turn in turns[end:] if turn.role is not SYSTEM])
    if any([turn.answers_stored_call or turn.call_index is not None for turn in turns]):
        earlier, steps = _pin_needed_steps(earlier, steps, pinned, newest)

    hits = [hit for turn in pinned for hit in turn.hits]
    results = [result for turn in newest for result in turn.results]
    pinned += newest
    tokens, pinned_tokens = _tokens(turns), _tokens(pinned) - _tokens([*hits, *results])
    history = exchanges_of(earlier)
    return Prompt(fixed_tokens + tokens, fixed_tokens + pinned_tokens, pinned, question, hits, history, steps, results)


def _question_bounds(turns: Sequence[Turn]) -> tuple[int, int]:
    """The last user message, and any directly before it."""
    end = len(turns)
    while end and turns[end - 1].role is not USER:
        end -= 1
    start = end
    while start and turns[start - 1].role is USER:
        start -= 1
    return start, end


def _split_loop(loop: list[Turn]) -> tuple[list[Group], list[Turn]]:
    """The older steps, and the turns of the newest."""
    if not loop:
        return [], []
    *older, newest = steps_of(loop)
    if older and loop[-1].role is not RESULT and not newest.clearable:
        # A prefilled answer does not make the results before it old.
        return older[:-1], [*older[-1].turns, *newest.turns]
    return older, list(newest.turns)


def _pin_needed_steps(
    earlier: list[Turn], steps: list[Group], pinned: list[Turn], newest: list[Turn]
) -> tuple[list[Turn], list[Group]]:
    """Adds to `newest` each step that the request is not valid without, and its exchange's user messages to `pinned`.

    Such a step answers a stored call, or has its call and its result on both sides of a pinned turn.
    Gives the earlier turns and the steps that are left.
    """
    last_earlier = earlier[-1].index if earlier else -1
    loop = [turn for step in steps for turn in step.turns] + newest
    calls = {turn.call_index for turn in loop if turn.call_index is not None and turn.call_index <= last_earlier}
    calls |= {turn.call_index for turn in newest if turn.call_index is not None}

    def is_needed(group: Group) -> bool:
        return any(turn.answers_stored_call or turn.index in calls or turn.call_index in calls for turn in group.turns)

    newest += [turn for step in steps if is_needed(step) for turn in step.turns]
    history: list[Turn] = []
    for exchange in exchanges_of(earlier):
        if not is_needed(exchange):
            history += exchange.turns
            continue
        pinned += [turn for turn in exchange.turns if turn.role is USER]
        for step in steps_of([turn for turn in exchange.turns if turn.role is not USER]):
            (newest if is_needed(step) else history).extend(step.turns)
    return history, [step for step in steps if not is_needed(step)]


def _tokens(parts: Sequence[Part]) -> int:
    return sum(map(_TOKENS, parts))
