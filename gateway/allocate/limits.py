"""A budget as the core sees it, in the tokenizer's own tokens."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from msgspec import Struct

UNLIMITED = 1 << 60


class Room(Struct, frozen=True, gc=False):
    tokens: int
    key: str  # the config key that set it
    stride: int = 1  # eviction moves in steps of this size


class Limits(Struct, frozen=True, gc=False):
    prompt: int = UNLIMITED
    context: int = UNLIMITED
    memory: int = UNLIMITED
    chunks: int = UNLIMITED
    window: int = UNLIMITED
    step: float = 0
    pack_context: bool = False
    recall_history: bool = False
    prompt_key: str = "input_max_tokens"

    def context_room(self, left: int) -> Room:
        return self._room(left, self.context, "context_max_tokens")

    def memory_room(self, left: int) -> Room:
        return self._room(left, self.memory, "memory_max_tokens")

    def window_room(self) -> Room:
        return Room(self.window, "history_window_turns", int(self.window * self.step) or 1)

    def _room(self, left: int, limit: int, key: str) -> Room:
        tokens = min(left, limit)
        # The stride comes from the config, so the grid stays put between requests. Halving keeps its lines.
        stride = int(min(limit, self.prompt) * self.step)
        while stride > 1 and stride > tokens * max(self.step, 0.5):
            stride //= 2
        return Room(tokens, key if limit <= left else self.prompt_key, stride or 1)


def first_kept(sizes: Sequence[int], room: int, stride: int) -> int:
    """The index from which the newest items fit the room.

    The cut lies on a grid that is measured from the oldest item, so it moves only when the total crosses a grid line.
    Successive requests therefore share their beginning, on any replica and with nothing stored.
    """
    excess = sum(sizes) - room
    if excess <= 0:
        return 0
    line = -(-excess // stride) * stride
    return min(bisect_left(list(accumulate(sizes, initial=0)), line), len(sizes))
