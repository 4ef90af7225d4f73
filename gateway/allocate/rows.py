"""Fits a row of groups to its room: has a selection made, or remembers it, and turns it into decisions."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from gateway.allocate.context import Context
from gateway.allocate.filling import Kept
from gateway.allocate.limits import Limits, Room
from gateway.allocate.memo import Memo
from gateway.allocate.plan import Decision, clear, cut, drop_group, shorten_turns
from gateway.allocate.standing import pointed_results, standing_parts
from gateway.allocate.strides import Stride, current_cycle, lone_stride
from gateway.allocate.worth import Selection, Task, select
from gateway.prompt.arrange import Prompt
from gateway.prompt.groups import Group
from gateway.prompt.turns import Turn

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

    def demand(self) -> int:
        """What its calls, text and standing results need, beyond what is pinned."""
        standing = standing_parts(self.groups, self._limits.markers, self._pointed())
        results = [self.groups[at].results[number] for at, numbers in standing.items() for number in numbers]
        tokens = sum([result.tokens - result.cleared_tokens for result in results])
        return tokens + sum([group.cleared_tokens for group in self.groups]) - self._pinned

    def fill(self, size: int, room: Room, barred: Mapping[int, str]) -> Filled:
        """`size` is what the row may take beyond its pinned tokens, and `barred` the groups that go in any case."""
        groups, most = self.groups, size + self._pinned
        if sum([group.tokens for at, group in enumerate(groups) if at not in barred]) <= most:
            return self._filled([], room, barred)
        task = Task(groups, self._start, most, room.steady, barred, self._pointed(), True, False)
        if room.stride > 1:
            cycle = current_cycle(groups, self._start, room, self._arrivals(room), most)
            if not cycle or cycle[-1].count <= max(barred, default=-1):
                cycle = [lone_stride(groups, self._start, room, most)]
            leaves_beginning = self._limits.keep_instructions and not barred
            if selection := self._select(task, cycle if leaves_beginning else cycle[-1:]):
                return self._filled(selection.kept, room, barred, selection.settled * leaves_beginning)
        selection = select(task, self._limits)
        assert selection is not None  # with every group in view, only `pinned_tokens` is pinned
        return self._filled(selection.kept, room, barred)

    def _select(self, whole: Task, cycle: list[Stride]) -> Selection | None:
        """For the last trim of the cycle, which follows on from the others."""
        count, tokens = cycle[-1].count, cycle[-1].tokens
        pointed = [(at, number) for at, number in whole.pointed if at < count]
        # Only where exchanges need not be whole may one that newer ones follow be cut.
        cuts_last = count == len(self.groups) or self._limits.keep_instructions
        key = hash((self._fingerprint(count), self._limits, whole.room, cuts_last, *cycle, *whole.barred, *pointed))
        if selection := _SELECTIONS.get(key):
            return selection
        task = Task(self.groups[:count], self._start, tokens, whole.room, whole.barred, pointed, cuts_last, True)
        selection = select(task, self._limits, self._select(whole, cycle[:-1]) if cycle[1:] else None)
        return selection and _SELECTIONS.put(key, selection, count)

    def _pointed(self) -> list[tuple[int, int]]:
        pointed = pointed_results(self._prompt.groups[self._start :], self._limits.markers)
        return [(at, number) for at, number in pointed if at < len(self.groups)]

    def _arrivals(self, room: Room) -> list[tuple[int, int]]:
        """As `current_cycle` takes them, by a measure that is the same in every request."""
        prompt, groups = self._prompt, self.groups
        if self._limits.is_one_room:
            return [(count, group.offset - self._limits.prompt) for count, group in enumerate(prompt.groups)]
        overhangs = list(accumulate([group.tokens - group.pinned_tokens for group in groups], initial=-room.steady))
        if self._start + len(groups) > prompt.loop_start:
            # While a step is the newest, all of it but its results is pinned.
            steps = enumerate([*groups, prompt.groups[-1]])
            return [(count, overhangs[count] + sum([each.tokens for each in step.results])) for count, step in steps]
        # The history grows by whole exchanges.
        return [(at, overhangs[group.exchange.end]) for at, group in enumerate(groups) if group.exchange.start == at]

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
        in_history = max(self._prompt.loop_start - self._start, 0)
        border = (
            next((self.groups[at].turns[-1] for at in reversed(range(settled)) if selected[at]), None)
            if settled
            else None
        )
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
