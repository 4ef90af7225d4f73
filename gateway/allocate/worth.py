"""The order of worth: what a row keeps when it cannot keep all. Each `_keep` function is one tier."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from gateway.allocate.filling import Filling, Kept
from gateway.allocate.limits import Limits
from gateway.allocate.names import keep_named_lines
from gateway.allocate.standing import standing_parts
from gateway.prompt.groups import STILL_OPEN, Group
from gateway.prompt.results import RESULT_STUB

# The most that a tier may take. Measure a change with benchmarks/agents.py.
STANDING_SHARE = 1 / 4  # of the whole room
_REMAINS_SHARE = 1 / 3  # this and the others are of what the trim keeps
_SAID_SHARE = 0.4
_SETTLED_SHARE = 0.5  # when a cycle of trims begins
_MOST_SETTLED_SHARE = 0.7  # later in it

_LAST_SAID = 10  # turns
RECENT_STEPS = 6
LARGE_ROOM = 30_000  # tokens; in one, a trim would rather cost more than lose a recent step
_SPARED_FOR_LINES = 4000  # tokens; in a small room, lines of many results are worth more than one whole result


class Task(Struct, frozen=True):
    """One trim of a row."""

    groups: Sequence[Group]  # that it may touch
    start: int  # the position of the first in the prompt
    tokens: int  # to keep of them
    room: int  # of the whole row
    barred: Collection[int]
    pointed: Sequence[tuple[int, int]]  # the group and number of each result that a later one points to
    cuts_last: bool  # whether an exchange that ends them is cut, rather than dropped
    in_strides: bool


class Selection(Struct, frozen=True):
    kept: list[Kept | None]  # for each group
    settled: int  # how many of them the next trim is to leave alone


def select(task: Task, limits: Limits, earlier: Selection | None = None) -> Selection | None:
    """None where what is pinned does not fit. The beginning of an `earlier` trim stays, unless it costs too much."""
    settled = earlier.kept[: earlier.settled] if earlier and _may_stay(earlier, task) else []
    room = Filling(task.groups, task.start, task.tokens, settled, task.barred, limits.keep_instructions)
    third = room.size * _REMAINS_SHARE

    _keep_pinned(room, task)
    if room.left < 0:
        return select(task, limits) if settled else None
    if has_steps := any([group.results for group in room.groups]):
        _keep_instructions(room, [at for at in room.newest_first if not room.is_finished(at)], third)
    _keep_standing(room, task, limits)
    if task.cuts_last:
        _keep_newest_exchange(room)
    if limits.keep_instructions:
        _keep_instructions(room, room.newest_first, third)
    if has_steps:
        _keep_last_said(room)
        if not _keep_recent_steps(room) and settled and task.room >= LARGE_ROOM:
            return select(task, limits)
        keep_named_lines(room)
    _keep_older_talk(room)
    _keep_small_and_new(room)
    _keep_old_hits_and_reasoning(room)
    if has_steps and not task.in_strides:
        _keep_ends_of_a_result(room)
    return Selection(room.kept, len(settled) or _beginning(room))


def _keep_pinned(room: Filling, task: Task) -> None:
    """With stubs of the ends of each such exchange, and of the one in which the settled beginning ends."""
    last_seen = room.end if task.in_strides else STILL_OPEN - 1
    for at, group in enumerate(room.groups):
        is_pinned = group.pinned_until > last_seen and (at < room.settled or at not in task.barred)
        if is_pinned or (at < room.settled and room.kept[at]):
            for end in room.ends(at):
                room.grow(end, room.groups[end].stub_tokens())
        if is_pinned:
            room.grow(at, group.cleared_tokens)


def _keep_instructions(room: Filling, places: list[int], tokens: float) -> None:
    """What the user said in these groups, each with a stub of the answer that shows it done.

    Short messages outlive long ones, and one that a later message repeats, such as "continue", goes first.
    """
    room.allow(max(tokens, 0))
    seen: set[tuple[str, ...]] = set()
    order = []
    for at in [at for at in places if room.groups[at].instructs]:
        words = tuple([prose.text for turn in room.groups[at].turns if turn.instructs for prose in turn.prose])
        order.append((bool(words) and words in seen, room.remains_tokens(at) < room.own_tokens[at], -at))
        seen.add(words)
    order.sort()
    for _, _, at in order:
        room.take(-at, room.remains_tokens(-at))
    for _, is_long, at in order:
        if is_long and room.kept[-at]:
            room.take(-at, room.own_tokens[-at])


def _keep_standing(room: Filling, task: Task, limits: Limits) -> None:
    """Whole where they fit, and else cut to what is left of their share."""
    if not (standing := standing_parts(room.groups, limits.markers, task.pointed)):
        return
    room.allow(task.room * STANDING_SHARE)
    places = [at for at in room.newest_first if at in standing]
    for at in [at for at in places if not room.take(at, room.own_tokens[at], standing[at], revive=True)]:
        if room.take(at, room.groups[at].stub_tokens(), revive=True):
            _grow_into_room(room, at)
            for number in sorted(standing[at]):
                _cut_into_room(room, at, number)


def _keep_newest_exchange(room: Filling) -> None:
    """One long answer must not erase the conversation, so it is cut."""
    if room.newest_first and room.is_finished(last := room.newest_first[0]):
        room.allow(room.size)
        if not _take_talk(room, last):
            room.allow(room.size * (1 - _REMAINS_SHARE * room.keeps_remains))
            _cut_talk(room, last)


def _keep_last_said(room: Filling) -> None:
    room.allow(room.size * _SAID_SHARE)
    said = [at for at in room.newest_first if any([turn.prose for turn in room.groups[at].turns])]
    for at in said[:_LAST_SAID]:
        if not _is_talk(room, at):
            room.take(at, room.own_tokens[at])
        elif not _take_talk(room, at) and not room.keeps_remains:
            return


def _keep_recent_steps(room: Filling) -> bool:
    """With their results whole: a file that was just read is about to be edited. Gives whether all fitted."""
    room.spared = min(room.left, _SPARED_FOR_LINES)
    recent = [at for at in room.newest_first if room.groups[at].results][:RECENT_STEPS]
    return all([room.take(at, room.own_tokens[at], range(len(room.groups[at].results))) for at in recent])


def _keep_older_talk(room: Filling) -> None:
    """Whole exchanges, newest first: none jumps the queue. The remains of older ones may take their third first."""
    answers = [at for at in room.newest_first if room.groups[at].exchange.end == room.start + at + 1 <= room.end]
    if room.keeps_remains:
        room.allow(room.size)
        whole = 0
        for at in answers:
            whole += sum([room.own_tokens[end] for end in room.ends(at)])
            if whole > room.size * (1 - _REMAINS_SHARE) or not _take_talk(room, at):
                older = [each for each in room.newest_first if each <= at]
                _keep_instructions(room, older, room.size * _REMAINS_SHARE - sum(map(room.taken, older)))
                break
    room.allow(room.size)
    for at in answers:
        if not _take_talk(room, at):
            if room.keeps_remains:
                _cut_talk(room, at)
            return


def _keep_small_and_new(room: Filling) -> None:
    """The other calls and results, by their size times their age."""
    wishes = []
    for at in room.newest_first:
        group, age, own = room.groups[at], len(room.groups) - at, room.own_tokens[at]
        if not group.is_opening and own <= room.left + room.taken(at) and not _is_talk(room, at):
            wishes.append((own * age, -at, -1))
        for number, result in enumerate(group.results):
            if result.tokens <= room.left + room.taken(at):
                wishes.append(((own + result.tokens) * age, -at, number))
    for _, at, number in sorted(wishes):
        room.take(-at, room.own_tokens[-at], [number] if number >= 0 else ())


def _keep_old_hits_and_reasoning(room: Filling) -> None:
    """Each newest first, for as long as they fit."""
    holders = [at for at in room.newest_first if room.groups[at].hits or room.groups[at].reasoning_tokens]
    whole = [at for at in holders if (kept := room.kept[at]) and kept.own_tokens >= room.own_tokens[at]]
    # A message without an answer may come to stand beside the question, where its hits would rank again.
    answered = [at for at in whole if not (room.groups[at].is_opening and room.ends(at) == (at,))]
    hits = [(at, hit) for at in answered for hit in reversed(room.groups[at].hits)]
    for at, hit in hits:
        if hit.tokens > room.left:
            break
        room.charge(at, hit.tokens).last_hits += 1
    for at in whole:
        if not room.take(at, room.groups[at].cleared_tokens):
            break


def _keep_ends_of_a_result(room: Filling) -> None:
    """Not in strides, where a cut that moved with every request would spoil the prompt cache."""
    for at in room.newest_first:
        for number in reversed(range(len(room.groups[at].results))):
            _cut_into_room(room, at, number)


def _cut_into_room(room: Filling, at: int, number: int) -> None:
    """Gives a cleared result all that the tier has left, if that is worth a cut."""
    kept, result = room.kept[at], room.groups[at].results[number]
    tokens = min(room.left - room.spared, result.tokens - result.cleared_tokens)
    if kept and tokens >= RESULT_STUB and number not in kept.whole and not kept.price(number):
        room.charge(at, tokens).cuts[number] = result.cleared_tokens + tokens


def _grow_into_room(room: Filling, at: int) -> None:
    if kept := room.kept[at]:
        room.grow(at, min(room.own_tokens[at], kept.own_tokens + room.left - room.spared))


def _is_talk(room: Filling, at: int) -> bool:
    """Whether it is the user's message or the answer of a finished exchange."""
    return room.is_finished(at) and at in room.ends(at)


def _take_talk(room: Filling, at: int) -> bool:
    return room.take_own({end: room.own_tokens[end] for end in room.ends(at)})


def _cut_talk(room: Filling, at: int) -> None:
    """To the room that is left. The answer gives way before the user's message."""
    if room.take_own({end: room.groups[end].stub_tokens() for end in room.ends(at)}):
        for end in room.ends(at):
            _grow_into_room(room, end)


def _may_stay(earlier: Selection, task: Task) -> bool:
    settled = earlier.kept[: earlier.settled]
    if sum([kept.tokens for kept in settled if kept]) > task.tokens * _MOST_SETTLED_SHARE:
        return False
    return all([(kept := settled[at]) and number in kept.whole for at, number in task.pointed if at < len(settled)])


def _beginning(room: Filling) -> int:
    """How many groups the next trims of this cycle are to leave alone."""
    tokens = 0
    for count, kept in enumerate(room.kept):
        tokens += kept.tokens if kept else 0
        if tokens > room.size * _SETTLED_SHARE:
            return count
    return len(room.kept)
