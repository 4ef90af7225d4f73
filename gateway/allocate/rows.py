"""Fits a row of groups to its room, so that the prompt's beginning changes as seldom as it can.

A provider caches that beginning. So a trim frees a whole stride, and is planned for the row as it was when it outgrew
its room. What has come since stays whole. Each request works the same trim out again from its own messages, on any
replica.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from gateway.allocate.context import Context
from gateway.allocate.filling import Kept
from gateway.allocate.limits import Limits, Room, rounded_down
from gateway.allocate.memo import Memo
from gateway.allocate.plan import Decision, clear, cut, drop_group, shorten_turns
from gateway.allocate.standing import pointed_results
from gateway.allocate.worth import LARGE_ROOM, RECENT_STEPS, Selection, Task, select
from gateway.prompt.arrange import Prompt
from gateway.prompt.groups import Group
from gateway.prompt.turns import Turn

_TRIMS_PER_CYCLE = 4  # all but the first leave its beginning alone
_LEAST_SHARE = 0.6  # of what a usual trim keeps, stays even beside a very long step
# However long the stride, a trim leaves this much of a large room to the recent steps, and a little for all else.

_RECENT_SHARE = 0.65
_BESIDE_RECENT_SHARE = 0.12

_SELECTIONS: Memo[Selection] = Memo(20_000)  # groups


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
        self._pinned = sum([group.pinned_tokens for group in self.groups])
        self._ends = list(accumulate([group.tokens for group in self.groups], initial=0))

    def demand(self) -> int:
        """What it needs with every result cleared, beyond what is pinned."""
        return sum([group.cleared_tokens for group in self.groups]) - self._pinned

    def fill(self, size: int, room: Room, barred: Mapping[int, str]) -> Filled:
        """`size` is what the row may take beyond its pinned tokens, and `barred` the groups that go in any case."""
        most = size + self._pinned
        if not barred and self._ends[-1] <= most and not self._context.within_hit_limit:
            return self._totals([], [group.tokens - group.pinned_tokens for group in self.groups])
        if self._ends[-1] - sum([self.groups[at].tokens for at in barred]) <= most:
            return self._filled([], room, barred)
        pointed = pointed_results(self._prompt.groups[self._start :], self._limits.markers)
        pointed = [(at, number) for at, number in pointed if at < len(self.groups)]
        task = Task(self.groups, self._start, most, room.steady, barred, pointed, True, False)
        if room.stride > 1:
            trims = self._trims(most, room, barred)
            if selection := self._select(replace(task, in_strides=True), trims, barred):
                return self._filled(selection.kept, room, barred, selection.settled * self._limits.keep_instructions)
        selection = self._select(task, [(len(self.groups), most)], barred)
        assert selection is not None  # with every group in view, only `pinned_tokens` is pinned
        return self._filled(selection.kept, room, barred)

    def _trims(self, most: int, room: Room, barred: Mapping[int, str]) -> list[tuple[int, int]]:
        """Those of this cycle. Each is the number of groups before the one that overflowed, and what they keep."""
        ends, stride, steady = self._ends, room.stride, room.steady
        least = self._pinned + int(max(steady - stride, steady // 4) * _LEAST_SHARE)
        trims: list[tuple[int, int]] = []
        freed, overhangs = 0, self._overhangs(room)
        for count, overhang in enumerate(overhangs):
            if overhang > freed:
                tokens = max(ends[count] - overhang - stride, least)
                if steady >= LARGE_ROOM:
                    newest = overhang - overhangs[count - 1] if count else 0
                    recent = min(self._recent_tokens(count), int(steady * _RECENT_SHARE) - newest)
                    tokens = max(tokens, self._pinned + recent + int(steady * _BESIDE_RECENT_SHARE))
                tokens = min(tokens, ends[count])
                trims.append((count, tokens))
                freed = ends[count] - tokens
        count, tokens = trims[-1] if trims else (0, 0)
        if ends[-1] - freed > most or count <= max(barred, default=-1):
            # This request has less room than the others, as beside hits or a very long result.
            count, tokens = len(self.groups), ends[-1] + (most - ends[-1]) // stride * stride
            trims = [(count, max(tokens, min(least, rounded_down(most, 4)), self._pinned))]
        if count == len(self.groups):
            trims[-1] = count, max(trims[-1][1], min(self._pinned + self._newest_exchange_tokens(), most))
        leaves_beginning = self._limits.keep_instructions and not barred
        return trims[(len(trims) - 1) // _TRIMS_PER_CYCLE * _TRIMS_PER_CYCLE :] if leaves_beginning else trims[-1:]

    def _select(self, task: Task, trims: list[tuple[int, int]], barred: Mapping[int, str]) -> Selection | None:
        """For the last of these trims, which follows on from the others."""
        count, tokens = trims[-1]
        pointed = [(at, number) for at, number in task.pointed if at < count]
        ends_history = count == len(self.groups)
        task = replace(task, groups=self.groups[:count], tokens=tokens, pointed=pointed, ends_history=ends_history)
        if not task.in_strides:  # the next request will need another
            return select(task, self._limits)
        key = hash((self._fingerprint(count), self._limits, task.room, ends_history, *trims, *barred, *pointed))
        if selection := _SELECTIONS.get(key):
            return selection
        selection = select(task, self._limits, self._select(task, trims[:-1], barred) if trims[1:] else None)
        return selection and _SELECTIONS.put(key, selection, count)

    def _overhangs(self, room: Room) -> list[int]:
        """How far beyond the room each group ends, by a measure that is the same in every request."""
        if self._limits.is_one_room:
            return [group.offset - self._limits.prompt for group in self._prompt.groups]
        newest = self._prompt.groups[-1:] if self._start + len(self.groups) > self._prompt.loop_start else []
        sizes = [group.tokens - group.pinned_tokens for group in (*self.groups, *newest)]
        return list(accumulate(sizes, initial=-room.steady))[1:]

    def _recent_tokens(self, count: int) -> int:
        """Of the last steps among the first `count` groups, where one more is to come."""
        groups = self.groups[max(count - RECENT_STEPS + 1, 0) : count]
        return sum([group.tokens for group in groups if group.results])

    def _newest_exchange_tokens(self) -> int:
        """What was said in it, if the row ends with a whole one."""
        if not self.groups or (last := self.groups[-1]).exchange.end != self._start + len(self.groups):
            return 0
        return last.cleared_tokens + self.groups[last.exchange.start - self._start].cleared_tokens

    def _fingerprint(self, count: int) -> int:
        """Of all that `select` reads in the first `count` groups."""
        unseen = self._start + count + 1
        facts: list[object] = [group.exchange.end < unseen for group in self.groups[max(count - 1, 0) : count]]
        for group in self.groups[:count]:
            until = group.pinned_until
            facts += (group.tokens, group.cleared_tokens, group.exchange.start, until if until < unseen else -1)
            for turn in group.turns:
                for prose in turn.prose:
                    facts.append(prose.whole)
                for result in turn.results:
                    facts += (result.call, result.content if type(result.content) is str else tuple(result.texts()))
        return hash(tuple(facts))

    def _within_hit_limit(self, group: Group) -> Group:
        """As the selection is to see it: with each result no larger than the limit on hits leaves it."""
        smaller = replace(group, results=list(group.results))
        for number, result in enumerate(group.results):
            if limited := self._context.within_hit_limit.get(result.id):
                cleared = min(result.cleared_tokens, limited.tokens)
                smaller.results[number] = replace(result, tokens=limited.tokens, cleared_tokens=cleared)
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
                tokens.append(self._decide(at, kept, room.key, decisions) - group.pinned_tokens)
            elif at < len(selected) or at in barred:
                decisions += drop_group(group, barred.get(at, room.key))
                tokens.append(0)
            else:
                if limited:
                    decisions += filter(None, [limited.get(part.id) for part in group.results])
                tokens.append(self.groups[at].tokens - group.pinned_tokens)
        border = next((self.groups[at].turns[-1] for at in reversed(range(settled)) if selected[at]), None)
        return self._totals(decisions, tokens, border)

    def _totals(self, decisions: list[Decision], tokens: list[int], border: Turn | None = None) -> Filled:
        in_history = max(self._prompt.loop_start - self._start, 0)
        return Filled(decisions, sum(tokens[:in_history]), sum(tokens[in_history:]), border)

    def _decide(self, at: int, kept: Kept, key: str, decisions: list[Decision]) -> int:
        """Adds the decisions that make this of a group, and gives what it then costs."""
        group, limited = self._originals[at], self._context.within_hit_limit
        tokens, first = group.tokens, len(decisions)
        for number, result in enumerate(group.results):
            if number in kept.whole:
                decision = limited.get(result.id) if limited else None
            elif number in kept.lines:
                decision = cut(result, result.with_lines(*kept.lines[number]), key)
            elif number in kept.cuts:
                decision = self._context.place_result(result, kept.cuts[number], key)
            else:
                decision = clear(result, key)
            if decision:
                decisions.append(decision)
                tokens -= result.tokens - decision.tokens
        for hit in group.hits[: len(group.hits) - kept.last_hits]:
            decisions.append(clear(hit, key))
            tokens -= hit.tokens
        if kept.is_shortened:
            forms = self.groups[at].shortened(kept.own_tokens)
            decisions += shorten_turns(group, forms, decisions[first:], key)
            tokens -= sum([form.part.tokens - form.tokens for _, form in forms])
        return tokens
