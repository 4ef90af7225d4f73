"""The context room: the agent's older calls, its newest results, the hits, and then older results."""

from collections.abc import Sequence

from gateway.allocate.hits import HITS_KEY, best, place_by_rank
from gateway.allocate.limits import UNLIMITED, Limits, Room, first_kept
from gateway.allocate.plan import Decision, clear, clear_all, cut, drop, drop_groups, keep, tokens_of
from gateway.allocate.relevance.packing import pack
from gateway.prompt.arrange import Prompt
from gateway.prompt.hits import Hit
from gateway.prompt.parts import SHORTEST_STUB, PartId, even_share, first_fitting
from gateway.prompt.results import Result
from gateway.prompt.turns import Group

RESULT_STUB = SHORTEST_STUB + 12  # with the note on what was left out


def fill_context(prompt: Prompt, room: Room, limits: Limits) -> tuple[list[Decision], int]:
    """The decisions on the hits and the loop, and the tokens that those then take."""
    context = _Context(prompt, room, limits)
    context.fill()
    return context.decisions, context.used


def stub_tokens(prompt: Prompt) -> int:
    """What is pinned of the newest results."""
    return sum([min(result.tokens, RESULT_STUB) for result in prompt.newest_results])


class _Context:
    def __init__(self, prompt: Prompt, room: Room, limits: Limits) -> None:
        self._prompt = prompt
        self._room = room
        self._limits = limits
        self.decisions: list[Decision] = []
        self.used = 0
        # Results that hold hits, as they are once they have no more of those than the limit allows.
        self._within_hit_limit: dict[PartId, Decision] = {}

    def fill(self) -> None:
        prompt = self._prompt
        if not prompt.newest_results and not prompt.older_steps:
            self._take(self._place_hits(prompt.hits, self._room.size))
            return
        older = [result for step in prompt.older_steps for turn in step.turns for result in turn.results]
        if self._limits.hits < UNLIMITED:
            self._limit_hits_in(older + prompt.newest_results)
        # What each would add to its placeholder.
        extras = [size - result.cleared_tokens for result, size in zip(older, self._sizes(older), strict=True)]
        steps = self._keep_calls(sum(extras))
        self._fill_newest()
        self._take(self._place_hits(prompt.hits, self._left()))
        self._fill_older(older, extras, sum([len(step.clearable) for step in steps]))

    def _left(self) -> int:
        return max(self._room.size - self.used, 0)

    def _take(self, decisions: Sequence[Decision]) -> None:
        self.decisions += decisions
        self.used += tokens_of(decisions)

    def _limit_hits_in(self, results: list[Result]) -> None:
        for result in results:
            if not (hits := result.hits()):
                continue
            on_hits = place_by_rank(hits, UNLIMITED, HITS_KEY, self._limits.hits)
            if all(decision.action == "kept" for decision in on_hits):
                self._within_hit_limit[result.id] = keep(result, on_hits)
            else:
                self._within_hit_limit[result.id] = cut(result, result.with_hits(on_hits), HITS_KEY, on_hits)

    def _sizes(self, results: list[Result]) -> list[int]:
        limited = self._within_hit_limit
        return [(limited.get(result.id, result) if limited else result).tokens for result in results]

    def _keep_calls(self, older_extras: int) -> list[Group]:
        """Older calls with their placeholders take at most half the room, unless everything fits."""
        prompt, room = self._prompt, self._room
        sizes = [step.cleared_tokens for step in prompt.older_steps]
        whole = sum(sizes) + older_extras + sum(self._sizes(prompt.newest_results))
        whole += sum([hit.tokens for hit in best(prompt.hits, self._limits.hits)[0]])
        first = 0
        if whole > room.size:
            share = max(min(room.size // 2, room.size - stub_tokens(prompt)), 0)
            first = first_kept(sizes, share, room.stride // 2 or 1)
        self.decisions += drop_groups(prompt.older_steps[:first], room.key)
        self.used += sum(sizes[first:])
        return prompt.older_steps[first:]

    def _fill_newest(self) -> None:
        results = self._prompt.newest_results
        share = max(even_share(self._sizes(results), self._left()), RESULT_STUB)
        self._take([self._place_result(result, share) for result in results])

    def _fill_older(self, older: list[Result], extras: list[int], present: int) -> None:
        """The last `present` of the older results still have their calls, and their placeholders are paid for."""
        start = len(older) - present
        extras = [extra if extra > 0 else 0 for extra in extras]
        left = self._left()
        first = start if sum(extras[start:]) <= left else first_kept(extras, left, self._room.stride)
        self.used += sum(extras[first:])
        if self._within_hit_limit:
            self.decisions += filter(None, [self._within_hit_limit.get(result.id) for result in older[first:]])
        # With a stride, the spare room stays empty: a cut that moved with every request would spoil the prompt cache.
        if first > start and self._room.stride == 1 and self._left() >= RESULT_STUB:
            first -= 1
            self.used -= older[first].cleared_tokens
            self._take([self._place_result(older[first], self._left())])
        self.decisions += clear_all(older[start:first], self._room.key)

    def _place_hits(self, hits: Sequence[Hit], room: int) -> list[Decision]:
        if not hits:
            return []
        key, most = self._room.key, self._limits.hits
        if self._limits.pack_context and not any(hit.cited_by_position for hit in hits):
            within, beyond = best(hits, most)
            overflows = beyond or sum([hit.tokens for hit in within]) > room
            if overflows and (packed := pack(hits, self._prompt.question_text(), room, key, most)):
                return packed
        return place_by_rank(hits, room, key, most)

    def _place_result(self, result: Result, room: int) -> Decision:
        """Whole, or else with fewer hits, or cut without them, or cleared."""
        whole = self._within_hit_limit.get(result.id) or keep(result)
        if whole.tokens <= room:
            return whole
        key = self._room.key
        no_hits = [drop(hit, key) for hit in result.hits()]

        def with_hits_in(tokens: int) -> Decision:
            on_hits = self._place_hits(result.hits(), tokens)
            return cut(result, result.with_hits(on_hits), key, on_hits)

        if no_hits and (decision := first_fitting(room, room - result.with_hits(no_hits).tokens, with_hits_in)):
            return decision
        if form := result.beginning(room):
            return cut(result, form, key, no_hits)
        return clear(result, key, no_hits)
