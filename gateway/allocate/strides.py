"""When a row is trimmed and by how much, so that the prompt's beginning changes as seldom as it can.

A provider caches that beginning. So a trim frees a whole stride, and is planned for the row as it was when it outgrew
its room. What has come since stays whole. Each request works the same trims out again from the sizes of its own
messages, on any replica.
"""

from collections.abc import Sequence
from itertools import accumulate

from msgspec import Struct

from gateway.allocate.limits import Room, rounded_down
from gateway.allocate.worth import LARGE_ROOM, RECENT_STEPS, STANDING_SHARE
from gateway.prompt.groups import Group

_TRIMS_PER_CYCLE = 4  # all but the first leave its beginning alone
_LEAST_SHARE = 0.6  # of what a usual trim keeps, stays even beside a very long step
# However long the stride, a trim leaves this much of a large room to the recent steps, and a little for all else.
_RECENT_SHARE = 0.65
_BESIDE_RECENT_SHARE = 0.12


class Stride(Struct, frozen=True, gc=False):
    """One trim."""

    count: int  # of the groups before the one that overflowed
    tokens: int  # that those keep


def current_cycle(
    groups: Sequence[Group], start: int, room: Room, arrivals: Sequence[tuple[int, int]], most: int
) -> list[Stride]:
    """The trims so far of the cycle that this request is in, or none if its room is smaller than they allow for.

    The row begins at the position `start`, and may take `most` tokens. Each arrival is the number of groups that the
    row had, and how far beyond the room it then grew.
    """
    ends = list(accumulate([group.tokens for group in groups], initial=0))
    cycle: list[Stride] = []
    pinned: list[Group] = []
    freed = seen = overhang_before = 0
    for count, overhang in arrivals:
        if overhang > freed:
            pinned = [group for group in (*pinned, *groups[seen:count]) if group.pinned_until > start + count]
            seen, fits = count, ends[count] - overhang
            least = _least(groups, start, count, room, fits, overhang - overhang_before)
            # Exchanges go whole, which on average frees half of one more than was asked for.
            stride = room.stride - min(_last_exchange_tokens(groups, start, count), room.stride) // 2
            tokens = min(max(fits - stride, sum([group.cleared_tokens for group in pinned]) + least), ends[count])
            freed = ends[count] - tokens
            # Where even that was not enough, another trim was sent, and there is no beginning to go on from.
            cycle = [*cycle[: len(cycle) % _TRIMS_PER_CYCLE], Stride(count, tokens)] if tokens <= fits else []
        overhang_before = overhang
    return cycle if ends[-1] - freed <= most else []


def lone_stride(groups: Sequence[Group], start: int, room: Room, most: int) -> Stride:
    """For a request with less room than the others, as beside hits or a very long result. It frees whole strides."""
    tokens, pinned = sum([group.tokens for group in groups]), sum([group.pinned_tokens for group in groups])
    for_standing = min(pinned + int(room.steady * STANDING_SHARE), most)
    least = max(min(pinned + _usual_least(room), rounded_down(most, 4)), for_standing)
    newest = min(pinned + _last_exchange_tokens(groups, start, len(groups)), most)
    return Stride(len(groups), max(tokens + (most - tokens) // room.stride * room.stride, least, newest))


def _least(groups: Sequence[Group], start: int, count: int, room: Room, fits: int, arrived: int) -> int:
    """What the first `count` groups keep beyond their pins, however long the stride."""
    least = max(_usual_least(room), min(_last_exchange_tokens(groups, start, count), fits - room.stride // 2))
    if room.steady < LARGE_ROOM:
        return least
    recent = sum([group.tokens for group in groups[max(count - RECENT_STEPS + 1, 0) : count] if group.results])
    recent = min(recent, int(room.steady * _RECENT_SHARE) - arrived)
    return max(least, recent + int(room.steady * _BESIDE_RECENT_SHARE))


def _usual_least(room: Room) -> int:
    return int(max((room.steady - room.stride) * _LEAST_SHARE, room.steady * STANDING_SHARE))


def _last_exchange_tokens(groups: Sequence[Group], start: int, count: int) -> int:
    """Of its user's message and its answer, if the first `count` groups end with a whole exchange."""
    if not count or (last := groups[count - 1]).exchange.end != start + count:
        return 0
    return last.cleared_tokens + groups[last.exchange.start - start].cleared_tokens
