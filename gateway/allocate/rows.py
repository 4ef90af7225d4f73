"""Fits a row of groups to its room, so that the prompt's beginning changes as seldom as it can.

A provider caches that beginning. So room is freed a stride at a time, and the trim is planned for the row as it was
when it crossed that stride's line. What has come since stays whole. Each request works the same trim out again from
its own messages, on any replica.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from gateway.allocate.context import Context
from gateway.allocate.limits import Limits, Room, rounded_down
from gateway.allocate.memo import Memo
from gateway.allocate.plan import Decision, clear, cut, drop_group
from gateway.allocate.standing import pointed_results
from gateway.allocate.worth import Kept, Selection, select
from gateway.prompt.arrange import Prompt
from gateway.prompt.groups import Group
from gateway.prompt.parts import Form, changes_in
from gateway.prompt.results import Result
from gateway.prompt.turns import Turn

_TRIMS_PER_CYCLE = 4  # all but the first leave its beginning alone
_LEAST_SHARE = 0.6  # of what a usual trim keeps, stays even beside a very long step

_SELECTIONS: Memo[Selection] = Memo(50_000)  # groups


class Filled(Struct, frozen=True):
    decisions: list[Decision]
    history_tokens: int  # beyond what is pinned
    loop_tokens: int
    border: Turn | None = None


class Row:
    """The history, the loop's older steps, or both."""

    def __init__(self, prompt: Prompt, positions: range, limits: Limits, context: Context) -> None:
        self._prompt = prompt
        self._start = positions.start
        self._limits = limits
        self._context = context
        self._originals = self.groups = prompt.groups[positions.start : max(positions.stop, 0)]
        if context.within_hit_limit:
            self.groups = [self._within_hit_limit(group) for group in self.groups]

    def demand(self) -> int:
        return sum([group.cleared_tokens - group.pinned_tokens for group in self.groups])

    def fill(self, size: int, room: Room, overhangs: Sequence[int], barred: Mapping[int, str]) -> Filled:
        """`size` is what the row may take beyond its pinned tokens, and `barred` the groups that go in any case.

        `overhangs` says how far beyond the room each group ends, in the same way for every request.
        """
        groups = self.groups
        most = size + sum([group.pinned_tokens for group in groups])
        ends = list(accumulate([group.tokens for group in groups], initial=0))
        if ends[-1] - sum([groups[at].tokens for at in barred]) <= most:
            return self._filled([], room, barred)
        selection = self._in_strides(ends, most, room, overhangs, barred) if room.stride > 1 else None
        selection = selection or select(groups, self._start, most, self._limits, barred, self._pointed(), uses_all=True)
        assert selection is not None  # with every group in view, only `pinned_tokens` is pinned
        return self._filled(selection.kept, room, barred, selection.settled)

    def _in_strides(
        self, ends: list[int], most: int, room: Room, overhangs: Sequence[int], barred: Mapping[int, str]
    ) -> Selection | None:
        groups, stride = self.groups, room.stride
        pinned = sum([group.pinned_tokens for group in groups])
        least = pinned + int(max(room.steady - stride, room.steady // 4) * _LEAST_SHARE)
        trims = _trims(ends, overhangs, stride, least)
        count, tokens = trims[-1] if trims else (0, 0)
        if tokens + ends[-1] - ends[count] > most or count <= max(barred, default=-1):
            # This request has less room than the others, as beside hits or a very long result.
            count, tokens = len(groups), ends[-1] + (most - ends[-1]) // stride * stride
            trims = [(count, max(tokens, min(least, rounded_down(most, 4)), pinned))]
        if count == len(groups):
            trims[-1] = count, max(trims[-1][1], min(pinned + self._newest_exchange(), most))
        pointed = self._pointed()

        def selection_at(number: int) -> Selection | None:
            count, tokens = trims[number]
            follows = self._limits.keep_instructions and not barred and number % _TRIMS_PER_CYCLE > 0
            earlier_trims = trims[number - number % _TRIMS_PER_CYCLE : number] if follows else ()
            key = hash((self._fingerprint(count), tokens, *earlier_trims, *barred, *pointed))
            if (selection := _SELECTIONS.get(key)) is None:
                earlier = selection_at(number - 1) if follows else None
                selection = select(groups, self._start, tokens, self._limits, barred, pointed, count, earlier)
                if selection:
                    _SELECTIONS.put(key, selection, count)
            return selection

        return selection_at(len(trims) - 1)

    def _newest_exchange(self) -> int:
        """What was said in it, if the row ends with a whole one."""
        last = self.groups[-1]
        if last.exchange.end != self._start + len(self.groups):
            return 0
        return last.cleared_tokens + self.groups[last.exchange.start - self._start].cleared_tokens

    def _pointed(self) -> list[tuple[int, int]]:
        pointed = pointed_results(self._prompt.groups[self._start :], self._limits.markers)
        return [(at, number) for at, number in pointed if at < len(self.groups)]

    def _fingerprint(self, count: int) -> int:
        """Of all that `select` reads in the first `count` groups."""
        if not count:
            return 0
        unseen = self._start + count + 1
        facts: list[object] = [
            self._limits,
            count == len(self.groups),
            min(self.groups[count - 1].exchange.end, unseen),
        ]
        for group in self.groups[:count]:
            facts += (group.tokens, group.cleared_tokens, group.exchange.start, min(group.pinned_until, unseen))
            for turn in group.turns:
                for prose in turn.prose:
                    facts.append(prose.whole)
                for result in turn.results:
                    facts += (result.call, result.content if type(result.content) is str else tuple(result.texts()))
        return hash(tuple(facts))

    def _within_hit_limit(self, group: Group) -> Group:
        """As the selection is to see it: with each result no larger than the limit on hits leaves it."""
        smaller = replace(group, clearable=list(group.clearable))
        for number, result in group.results():
            if limited := self._context.within_hit_limit.get(result.id):
                cleared = min(result.cleared_tokens, limited.tokens)
                smaller.clearable[number] = replace(result, tokens=limited.tokens, cleared_tokens=cleared)
                smaller.tokens += limited.tokens - result.tokens
                smaller.cleared_tokens += cleared - result.cleared_tokens
        return smaller

    def _filled(
        self, selected: Sequence[Kept | None], room: Room, barred: Mapping[int, str], settled: int = 0
    ) -> Filled:
        """The groups beyond `selected` stay whole."""
        decisions: list[Decision] = []
        limited = self._context.within_hit_limit
        tokens = []
        for at, group in enumerate(self._originals):
            kept = selected[at] if at < len(selected) else None
            if kept:
                tokens.append(self._decide(group, kept, room.key, decisions) - group.pinned_tokens)
            elif at < len(selected) or at in barred:
                decisions += drop_group(group, barred.get(at, room.key))
                tokens.append(0)
            else:
                if limited:
                    decisions += filter(None, [limited.get(part.id) for part in group.clearable])
                tokens.append(self.groups[at].tokens - group.pinned_tokens)
        in_history = max(self._prompt.loop_start - self._start, 0)
        border = next((self.groups[at].turns[-1] for at in reversed(range(settled)) if selected[at]), None)
        return Filled(decisions, sum(tokens[:in_history]), sum(tokens[in_history:]), border)

    def _decide(self, group: Group, kept: Kept, key: str, decisions: list[Decision]) -> int:
        """Adds the decisions that make this of the group, and gives what it then costs."""
        tokens, first = group.tokens, len(decisions)
        limited = self._context.within_hit_limit
        for number, part in enumerate(group.clearable):
            if number in kept.whole:
                decision = limited.get(part.id) if limited else None
            elif isinstance(part, Result) and number in kept.lines:
                decision = cut(part, part.with_lines(kept.lines[number]), key)
            elif isinstance(part, Result) and kept.cut and kept.cut[0] == number:
                decision = self._context.place_result(part, kept.cut[1], key)
            else:
                decision = clear(part, key)
            if decision:
                decisions.append(decision)
                tokens -= part.tokens - decision.tokens
        if kept.own_tokens < kept.uncut_tokens:
            forms = group.shortened(group.cleared_tokens - kept.uncut_tokens + kept.own_tokens)
            on_parts = decisions[first:]
            for turn in group.turns:
                if its_forms := [form for owner, form in forms if owner is turn]:
                    decisions.append(_cut_turn(turn, its_forms, on_parts, key))
                    tokens -= _saving(its_forms)
        return tokens


def _trims(ends: list[int], overhangs: Sequence[int], stride: int, least: int) -> list[tuple[int, int]]:
    """Each time that the row outgrew its room: the number of groups before the one that did it, and their tokens after."""
    trims = []
    freed = 0
    for count, overhang in enumerate(overhangs):
        if overhang > freed:
            tokens = min(max(ends[count] - overhang - stride, least), ends[count])
            freed = ends[count] - tokens
            trims.append((count, tokens))
    return trims


def _saving(forms: Sequence[Form]) -> int:
    return sum([form.part.tokens - form.tokens for form in forms])


def _cut_turn(turn: Turn, forms: list[Form], on_parts: list[Decision], reason: str) -> Decision:
    inside = {part.id for part in (*turn.results, *turn.hits)}
    tokens = turn.tokens - _saving([*forms, *(decision for decision in on_parts if decision.part.id in inside)])
    return Decision(turn, tokens, changes_in(forms), "cut" if tokens else "dropped", reason)
