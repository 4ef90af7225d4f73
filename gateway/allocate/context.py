"""The first call on the context's room: the results that the model has yet to read, and then the hits."""

from collections.abc import Callable, Sequence

from gateway.allocate.hits import HITS_KEY, best, place_by_rank
from gateway.allocate.limits import UNLIMITED, Limits, Room
from gateway.allocate.plan import Decision, clear, cut, drop, keep, shorten_turns, tokens_of
from gateway.allocate.relevance.packing import pack
from gateway.prompt.arrange import Prompt
from gateway.prompt.hits import Hit
from gateway.prompt.parts import PartId, even_share, first_fitting
from gateway.prompt.results import RESULT_STUB, Result

_OLDER_SHARE = 4  # however long the newest results are, the older calls and instructions keep a quarter of the room
_CALLS_SHARE = 2  # and however many the hits, the loop's calls keep half of it


class Context:
    def __init__(self, prompt: Prompt, room: Room, limits: Limits) -> None:
        self._prompt = prompt
        self._room = room
        self._limits = limits
        self.decisions: list[Decision] = []
        # The loop's results that hold hits, as they are once they have no more of those than the limit allows.
        self.within_hit_limit: dict[PartId, Decision] = {}
        if limits.hits < UNLIMITED:
            for group in prompt.groups[prompt.loop_start :]:
                for result in group.results:
                    self._limit_hits_in(result)

    def fill(self, older_demand: Callable[[], int]) -> int:
        """Gives the tokens used. `older_demand` gives what the older groups that share the room cannot do without."""
        prompt, room = self._prompt, self._room.size
        if results := prompt.newest_results:
            sizes = [self.within_hit_limit.get(result.id, result).tokens for result in results]
            spared = min(older_demand(), room // _OLDER_SHARE) if sum(sizes) > room - room // _OLDER_SHARE else 0
            share = max(even_share(sizes, room - spared), RESULT_STUB)
            self.decisions += [self.place_result(result, share, self._room.key) for result in results]
        if prompt.hits:
            calls = sum([group.cleared_tokens - group.pinned_tokens for group in prompt.groups[prompt.loop_start :]])
            left = room - tokens_of(self.decisions) - min(calls, room // _CALLS_SHARE)
            self.decisions += self._place_hits(prompt.hits, max(left, 0), self._room.key)
        used = tokens_of(self.decisions)
        for group, forms in prompt.cuts:
            self.decisions += shorten_turns(group, forms, (), self._limits.prompt_key)
        return used

    def place_result(self, result: Result, room: int, key: str) -> Decision:
        """Whole, or else with fewer hits, or cut without them, or cleared."""
        whole = self.within_hit_limit.get(result.id) or keep(result)
        if whole.tokens <= room:
            return whole
        no_hits = [drop(hit, key) for hit in result.hits()]

        def with_hits_in(tokens: int) -> Decision:
            on_hits = self._place_hits(result.hits(), tokens, key)
            return cut(result, result.with_hits(on_hits), key, on_hits)

        if no_hits and (decision := first_fitting(room, room - result.with_hits(no_hits).tokens, with_hits_in)):
            return decision
        if form := result.both_ends(room):
            return cut(result, form, key, no_hits)
        return clear(result, key, no_hits)

    def _limit_hits_in(self, result: Result) -> None:
        if not (hits := result.hits()):
            return
        on_hits = place_by_rank(hits, UNLIMITED, HITS_KEY, self._limits.hits)
        if all(decision.action == "kept" for decision in on_hits):
            self.within_hit_limit[result.id] = keep(result, on_hits)
        else:
            self.within_hit_limit[result.id] = cut(result, result.with_hits(on_hits), HITS_KEY, on_hits)

    def _place_hits(self, hits: Sequence[Hit], room: int, key: str) -> list[Decision]:
        most = self._limits.hits
        if self._limits.pack_context and not any(hit.cited_by_position for hit in hits):
            within, beyond = best(hits, most)
            overflows = beyond or sum([hit.tokens for hit in within]) > room
            if overflows and (packed := pack(hits, self._prompt.question_text(), room, key, most)):
                return packed
        return place_by_rank(hits, room, key, most)
