"""A budget as the core sees it, in the tokenizer's own tokens."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from msgspec import Struct

from gateway.layouts import Markers, markers_for

UNLIMITED = 1 << 60


class Room(Struct, frozen=True, gc=False):
    size: int  # in this request
    key: str  # the config key that set it
    steady: int  # its size beside only what every request of the conversation has
    stride: int  # eviction frees room in multiples of this


class Limits(Struct, frozen=True, gc=False):
    prompt: int = UNLIMITED
    context: int = UNLIMITED
    history: int = UNLIMITED
    hits: int = UNLIMITED  # their number
    turns: int = UNLIMITED  # the number of user messages and answers in the history
    stride_share: float = 0  # of a room
    pack_context: bool = False
    recall_history: bool = False
    keep_instructions: bool = False
    markers: Markers = markers_for(())
    prompt_key: str = "input_max_tokens"

    @property
    def is_one_room(self) -> bool:
        """Whether the history and the loop are one row."""
        return self.context == self.history == UNLIMITED and not self.recall_history

    def context_room(self, left: int, steady: int) -> Room:
        return self._room(left, steady, self.context, "context_max_tokens")

    def history_room(self, left: int, steady: int) -> Room:
        return self._room(left, steady, self.history, "memory_max_tokens")

    def _room(self, left: int, steady: int, limit: int, key: str) -> Room:
        """`left` is what the prompt's limit leaves in this request, and `steady` what it leaves at most."""
        # Rounded, so that a date or an id in the system text does not move the grid.
        stride = int(min(limit, rounded_down(max(steady, 0), 5)) * self.stride_share)
        return Room(min(left, limit), key if limit <= left else self.prompt_key, min(steady, limit), stride or 1)


def rounded_down(number: int, bits: int) -> int:
    """To its first `bits` binary digits."""
    dropped = max(number.bit_length() - bits, 0)
    return number >> dropped << dropped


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
