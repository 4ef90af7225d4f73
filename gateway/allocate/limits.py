"""A budget as the core sees it, in the tokenizer's own tokens."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from msgspec import Struct

UNLIMITED = 1 << 60


class Room(Struct, frozen=True, gc=False):
    size: int  # in tokens, or for `Limits.turn_room` in turns
    key: str  # the config key that set it
    stride: int = 1  # eviction frees room in multiples of this


class Limits(Struct, frozen=True, gc=False):
    prompt: int = UNLIMITED
    context: int = UNLIMITED
    history: int = UNLIMITED
    hits: int = UNLIMITED  # their number
    turns: int = UNLIMITED  # the number of spoken ones in the history
    stride_share: float = 0  # of a room
    pack_context: bool = False
    recall_history: bool = False
    prompt_key: str = "input_max_tokens"

    def context_room(self, left: int) -> Room:
        return self._room(left, self.context, "context_max_tokens")

    def history_room(self, left: int) -> Room:
        return self._room(left, self.history, "memory_max_tokens")

    def turn_room(self) -> Room:
        return Room(self.turns, "history_window_turns", int(self.turns * self.stride_share) or 1)

    def _room(self, left: int, limit: int, key: str) -> Room:
        size = min(left, limit)
        # The stride comes from the config and not from what is left, so the grid is the same for every request.
        # Where it is too long for the room it is halved, since a grid of half the stride has all the old lines.
        stride = int(min(limit, self.prompt) * self.stride_share)
        while stride > 1 and stride > size * max(self.stride_share, 0.5):
            stride //= 2
        return Room(size, key if limit <= left else self.prompt_key, stride or 1)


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
