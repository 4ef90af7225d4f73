"""Arranges turns into what is pinned, the hits, the history and the agent's loop."""

import operator
from collections.abc import Callable, Sequence

from msgspec import Struct

from gateway.allocate.plan import Subject
from gateway.prompt.parts import Hit, Result, Role, Turn

_TOKENS: Callable[[Subject], int] = operator.attrgetter("tokens")
SYSTEM, USER, ANSWER, RESULT = Role.SYSTEM, Role.USER, Role.ANSWER, Role.RESULT


class Group(Struct, gc=False):
    """Turns that stay or go together: an exchange, or a step's reasoning, calls and results."""

    turns: Sequence[Turn]
    tokens: int
    bare: int  # its tokens with every result and hit cleared
    spoken: int  # messages that count towards the window
    clearable: list[Result | Hit]
    results: int  # how many of those are results


class Prompt(Struct):
    tokens: int
    pinned: int
    pinned_turns: list[Turn]
    question: list[Turn]
    hits: list[Hit]
    history: list[Group]
    steps: list[Group]  # of the loop, but for the newest
    live: list[Result]  # the newest step's results, whose calls are pinned

    def question_text(self) -> str:
        return "\n".join(prose.text for turn in self.question for prose in turn.prose)


def arrange(turns: Sequence[Turn], fixed: int, keep_first_turn: bool) -> Prompt:
    """`fixed` is what the request costs apart from its turns."""
    pinned = [turn for turn in turns if turn.role is SYSTEM]
    end = len(turns)
    while end and turns[end - 1].role is not USER:
        end -= 1
    start = end
    while start and turns[start - 1].role is USER:
        start -= 1
    question = list(turns[start:end])
    pinned += question
    earlier = [turn for turn in turns[:start] if turn.role is not SYSTEM]
    loop = [turn for turn in turns[end:] if turn.role is not SYSTEM]

    if (
        keep_first_turn
        and (first := next((i for i, turn in enumerate(earlier) if turn.role is USER), None)) is not None
    ):
        pinned.append(earlier.pop(first))
    steps = steps_of(loop) if loop else []
    if len(steps) > 1 and loop[-1].role is not RESULT and not steps[-1].clearable:
        # A prefilled answer does not make the results before it old.
        steps[-2:] = [grouped([*steps[-2].turns, *steps[-1].turns])]
    live = list(steps.pop().turns) if steps else []
    if any([turn.anchored or turn.needs is not None for turn in turns]):
        earlier, steps = _anchor(earlier, steps, pinned, live)

    hits = [hit for turn in pinned for hit in turn.hits]
    results = [result for turn in live for result in turn.results]
    pinned += live
    pinned_tokens = fixed + _tokens(pinned) - _tokens([*hits, *results])
    history = _exchanges_of(earlier)
    return Prompt(fixed + _tokens(turns), pinned_tokens, pinned, question, hits, history, steps, results)


def grouped(turns: Sequence[Turn]) -> Group:
    tokens = spare = spoken = hits = 0
    clearable: list[Result | Hit] = []
    for turn in turns:
        tokens += turn.tokens
        if turn.role is USER or turn.role is ANSWER:
            spoken += 1
        if turn.results:
            for result in turn.results:
                spare += result.tokens - result.cleared_tokens
                clearable.append(result)
        if turn.hits:
            spare += _tokens(turn.hits)
            hits += len(turn.hits)
            clearable += turn.hits
    return Group(turns, tokens, tokens - spare, spoken, clearable, len(clearable) - hits)


def steps_of(turns: Sequence[Turn]) -> list[Group]:
    """A step begins where the assistant speaks again after results."""
    starts: list[int] = []
    answered = True
    for position, turn in enumerate(turns):
        if not starts or (answered and turn.role is not RESULT):
            starts.append(position)
        answered = turn.role is RESULT
        if turn.needs is not None:
            _reach_back(starts, turns, turn.needs)
    return _groups(turns, starts)


def _exchanges_of(turns: Sequence[Turn]) -> list[Group]:
    starts: list[int] = []
    for position, turn in enumerate(turns):
        if turn.role is USER or not starts:
            starts.append(position)
        if turn.needs is not None:
            _reach_back(starts, turns, turn.needs)
    return _groups(turns, starts)


def _reach_back(starts: list[int], turns: Sequence[Turn], needed: int) -> None:
    """No border may part a result from its call."""
    while len(starts) > 1 and turns[starts[-1]].index > needed:
        starts.pop()


def _groups(turns: Sequence[Turn], starts: list[int]) -> list[Group]:
    return [grouped(turns[start:end]) for start, end in zip(starts, [*starts[1:], len(turns)], strict=False)]


def _anchor(
    earlier: list[Turn], steps: list[Group], pinned: list[Turn], live: list[Turn]
) -> tuple[list[Turn], list[Group]]:
    """Moves into `live` each step that answers a stored call, or whose call and result lie on both sides of a pin.

    Gives the history and the steps that are left.
    """
    border = earlier[-1].index if earlier else -1
    loop = [turn for step in steps for turn in step.turns] + live
    called = {turn.needs for turn in loop if turn.needs is not None and turn.needs <= border}
    called |= {turn.needs for turn in live if turn.needs is not None}

    def anchored(group: Group) -> bool:
        return any(turn.anchored or turn.index in called or turn.needs in called for turn in group.turns)

    live += [turn for step in steps if anchored(step) for turn in step.turns]
    history: list[Turn] = []
    for exchange in _exchanges_of(earlier):
        if not anchored(exchange):
            history += exchange.turns
            continue
        pinned += [turn for turn in exchange.turns if turn.role is USER]
        for step in steps_of([turn for turn in exchange.turns if turn.role is not USER]):
            (live if anchored(step) else history).extend(step.turns)
    return history, [step for step in steps if not anchored(step)]


def _tokens(subjects: Sequence[Subject]) -> int:
    return sum(map(_TOKENS, subjects))
