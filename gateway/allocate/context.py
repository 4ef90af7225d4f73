"""The context room: the agent's older calls, its newest results, the hits, and then older results."""

from collections.abc import Sequence

from gateway.allocate.eviction import clear, drop_group
from gateway.allocate.hits import CHUNKS, best, drop, place_by_rank
from gateway.allocate.limits import UNLIMITED, Limits, Room, first_kept
from gateway.allocate.plan import Decision, Rewrite, cut, keep, spent
from gateway.allocate.relevance.packing import pack
from gateway.prompt.arrange import Group, Prompt
from gateway.prompt.cutting import SHORTEST_STUB, even_share, shrunk
from gateway.prompt.parts import Hit, Result

RESULT_STUB = SHORTEST_STUB + 12  # with the note on what was left out


def stub_tokens(prompt: Prompt) -> int:
    """What is pinned of the newest results."""
    return sum([min(result.tokens, RESULT_STUB) for result in prompt.live])


class Context:
    def __init__(self, prompt: Prompt, room: Room, limits: Limits) -> None:
        self._prompt = prompt
        self._room = room
        self._limits = limits
        self.decisions: list[Decision] = []
        self.used = 0
        # Results that hold hits, as the limit on chunks alone leaves them, by id().
        self._narrowed: dict[int, Decision] = {}

    def fill(self) -> None:
        prompt = self._prompt
        if not prompt.live and not prompt.steps:
            self._take(self._place_hits(prompt.hits, self._room.tokens))
            return
        older = [result for step in prompt.steps for turn in step.turns for result in turn.results]
        if self._limits.chunks < UNLIMITED:
            self._narrow(older + prompt.live)
        steps = self._keep_calls(older)
        self._fill_newest()
        self._take(self._place_hits(prompt.hits, self._left()))
        self._fill_older(older, sum([len(step.clearable) for step in steps]))

    def _left(self) -> int:
        return max(self._room.tokens - self.used, 0)

    def _take(self, decisions: Sequence[Decision]) -> None:
        self.decisions += decisions
        self.used += spent(decisions)

    def _narrow(self, results: list[Result]) -> None:
        for result in results:
            if not (hits := result.hits()):
                continue
            inner = place_by_rank(hits, UNLIMITED, CHUNKS, self._limits.chunks)
            if all(decision.action == "kept" for decision in inner):
                self._narrowed[id(result)] = Decision(result, "kept", result.tokens, inner=inner)
            else:
                self._narrowed[id(result)] = cut(result, result.with_hits(inner), CHUNKS, inner)

    def _size(self, result: Result) -> int:
        return self._narrowed.get(id(result), result).tokens

    def _keep_calls(self, older: list[Result]) -> list[Group]:
        """Older calls with their placeholders take at most half the room, unless everything fits."""
        prompt, room = self._prompt, self._room
        sizes = [step.bare for step in prompt.steps]
        whole = sum(sizes) + sum([self._size(result) - result.cleared_tokens for result in older])
        whole += sum([self._size(result) for result in prompt.live])
        whole += sum([hit.tokens for hit in best(prompt.hits, self._limits.chunks)[0]])
        first = 0
        if whole > room.tokens:
            share = max(min(room.tokens // 2, room.tokens - stub_tokens(prompt)), 0)
            first = first_kept(sizes, share, room.stride // 2 or 1)
        for step in prompt.steps[:first]:
            self.decisions += drop_group(step, room.key)
        self.used += sum(sizes[first:])
        return prompt.steps[first:]

    def _fill_newest(self) -> None:
        live = self._prompt.live
        share = max(even_share([self._size(result) for result in live], self._left()), RESULT_STUB)
        self._take([self._place_result(result, share) for result in live])

    def _fill_older(self, older: list[Result], present: int) -> None:
        """The last `present` of the older results still have their calls, and their placeholders are paid for."""
        start = len(older) - present
        extras = [max(self._size(result) - result.cleared_tokens, 0) for result in older]
        left = self._left()
        first = start if sum(extras[start:]) <= left else first_kept(extras, left, self._room.stride)
        self.used += sum(extras[first:])
        if self._narrowed:
            self.decisions += filter(None, [self._narrowed.get(id(result)) for result in older[first:]])
        # In steps, the spare room stays empty: a cut that moved with every request would spoil the prompt cache.
        if first > start and self._room.stride == 1 and self._left() >= RESULT_STUB:
            first -= 1
            self.used -= older[first].cleared_tokens
            self._take([self._place_result(older[first], self._left())])
        self.decisions += clear(older[start:first], self._room.key)

    def _place_hits(self, hits: Sequence[Hit], room: int) -> list[Decision]:
        if not hits:
            return []
        key, chunks = self._room.key, self._limits.chunks
        if self._limits.pack_context and not any(hit.positional for hit in hits):
            within, beyond = best(hits, chunks)
            overflows = beyond or sum([hit.tokens for hit in within]) > room
            if overflows and (packed := pack(hits, self._prompt.question_text(), room, key, chunks)):
                return packed
        return place_by_rank(hits, room, key, chunks)

    def _place_result(self, result: Result, room: int) -> Decision:
        if self._size(result) <= room:
            return self._narrowed.get(id(result)) or keep(result)
        key = self._room.key
        dropped = [drop(hit, key) for hit in result.hits()]
        inner: list[Decision] = []

        def attempt(tokens: int) -> Rewrite:
            inner[:] = self._place_hits(result.hits(), tokens)
            return result.with_hits(inner)

        if dropped and (rewrite := shrunk(room, room - result.with_hits(dropped).tokens, attempt)):
            return cut(result, rewrite, key, inner)
        if rewrite := result.shortened(room):
            return cut(result, rewrite, key, dropped)
        return Decision(result, "cleared", result.cleared_tokens, key, result.clearing(), dropped)
