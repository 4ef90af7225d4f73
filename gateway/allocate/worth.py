"""The order of worth: what a row keeps, when it cannot keep all."""

from collections.abc import Container, Iterable, Sequence

from msgspec import Struct

from gateway.allocate import names
from gateway.allocate.limits import Limits
from gateway.allocate.standing import standing_parts
from gateway.prompt.groups import Group
from gateway.prompt.hits import Hit
from gateway.prompt.results import RESULT_STUB, Result
from gateway.prompt.turns import SYSTEM

# The most that each tier may take of the room. Measure a change with benchmarks/agents.py.
_STANDING_SHARE = 1 / 4
_REMAINS_SHARE = 1 / 3
_SAID_SHARE = 0.4
_LINES_SHARE = 0.9  # of what is left by then
_SETTLED_SHARE = 0.5

_LAST_SAID = 10  # turns
_RECENT_STEPS = 6
_SPARED_FOR_LINES = 4000  # tokens; in a small room lines are worth more than whole results
_SHORT_MESSAGE = 150  # tokens
_LINES_REACH = 6  # rooms; how far back results are searched for names
_LINES_NOTE = 6  # tokens beyond the placeholder
_MOST_MISFITS = 30  # after so many lines were too long, only scraps would fit


class Kept(Struct, gc=False):
    """What stays of one group. Its results and hits go by their numbers, and are cleared unless named here."""

    uncut_tokens: int  # of its own text, calls and placeholders
    own_tokens: int = 0  # that those may take
    tokens: int = 0  # in all
    whole: set[int] = set()
    lines: dict[int, list[int]] = {}
    cut: tuple[int, int] | None = None  # a result's number, and its tokens


class Selection(Struct, frozen=True):
    kept: list[Kept | None]  # for each group
    settled: int  # how many of them the next trim is to leave alone


def select(
    row: Sequence[Group],
    start: int,
    tokens: int,
    limits: Limits,
    barred: Container[int],
    pointed: Sequence[tuple[int, int]],
    count: int | None = None,
    earlier: Selection | None = None,
    *,
    uses_all: bool = False,
) -> Selection | None:
    """Keeps `tokens` of the first `count` groups of a row that begins at the position `start`.

    None where what was pinned among them does not fit. The settled groups of an `earlier` trim stay as they were.
    """
    groups = row[:count]
    settled = earlier.kept[: earlier.settled] if earlier else []
    if len(settled) > len(groups) or sum([kept.tokens for kept in settled if kept]) > tokens * (_SETTLED_SHARE + 0.2):
        settled = []
    if any(at < len(settled) and not ((kept := settled[at]) and number in kept.whole) for at, number in pointed):
        settled = []
    room = _Filling(groups, start, tokens, limits, barred, settled)
    room.keep_pinned()
    if room.left < 0:
        return select(row, start, tokens, limits, barred, pointed, count) if settled else None
    room.keep_instructions_of_loop()
    room.keep_standing(pointed)
    if len(groups) == len(row):
        room.keep_newest_exchange()
    room.keep_remains()
    room.keep_last_said()
    room.keep_recent_steps()
    room.keep_named_lines()
    room.keep_older_talk()
    room.keep_small_and_new()
    room.keep_old_hits_and_reasoning()
    if uses_all:
        room.keep_ends_of_a_result()
    return Selection(room.kept, len(settled) or room.beginning())


class _Filling:
    """Gives a room out. Groups go by their number in the row, and each `keep_` method is one tier."""

    def __init__(
        self,
        groups: Sequence[Group],
        start: int,
        tokens: int,
        limits: Limits,
        barred: Container[int],
        settled: list[Kept | None],
    ) -> None:
        self._groups = groups
        self._start = start
        self._size = tokens
        self._limits = limits
        self._settled = len(settled)
        self.kept = settled + [None] * (len(groups) - len(settled))
        self.left = tokens - sum([kept.tokens for kept in settled if kept])
        self._spared = 0  # of what is left, by the current tier
        self._open = [at for at in range(len(groups) - 1, len(settled) - 1, -1) if at not in barred]  # newest first
        self._barred = barred
        # The reasoning of a finished exchange is a tier of its own.
        self._own = [
            group.cleared_tokens - (sum([each.tokens for _, each in group.reasoning()]) if self._ended(at) else 0)
            for at, group in enumerate(groups)
        ]

    # The tiers, from the most worth to the least.

    def keep_pinned(self) -> None:
        now = self._start + len(self._groups)
        for at, group in enumerate(self._groups):
            is_pinned = group.pinned_until > now
            if is_pinned or (at == self._settled - 1 and any(self.kept[self._opening(at) : at + 1])):
                for end in self._ends(at):
                    self._grow(end, self._groups[end].stub_tokens())
            if is_pinned:
                self._grow(at, group.cleared_tokens)

    def keep_instructions_of_loop(self) -> None:
        """Those between the task and the question."""
        self._spare(_REMAINS_SHARE)
        self._keep_instructions([at for at in self._open if self._instructs(at) and not self._ended(at)])

    def keep_standing(self, pointed: Sequence[tuple[int, int]]) -> None:
        self._spared = max(self.left - int(max(self._size, self._steady) * _STANDING_SHARE), 0)
        standing = standing_parts(self._groups, self._limits.markers)
        for at, number in pointed:
            standing.setdefault(at, []).append(number)
        for at in self._open:
            if at in standing:
                self._take(at, numbers=standing[at], revives=True)

    def keep_newest_exchange(self) -> None:
        """One long answer must not erase the conversation, so it is cut."""
        if self._open and self._ended(last := self._open[0]):
            self._spare(1)
            if not self._take_talk(last):
                self._spare(1 - _REMAINS_SHARE if self._limits.keep_instructions else 1)
                self._cut_talk(last)

    def keep_remains(self) -> None:
        """Of older exchanges: what the user said, and a stub of the answer that shows it done."""
        if self._limits.keep_instructions:
            self._spare(_REMAINS_SHARE)
            self._keep_instructions([at for at in self._open if self._instructs(at)])

    def keep_last_said(self) -> None:
        self._spare(_SAID_SHARE)
        said = 0
        for at in self._open:
            if said >= _LAST_SAID:
                break
            if at in self._ends(at) and self._ended(at):
                if not self._take_talk(at) and not self._limits.keep_instructions:
                    break
                said += 1
            elif any([turn.prose for turn in self._groups[at].turns]):
                self._take(at)
                said += 1

    def keep_recent_steps(self) -> None:
        self._spared = min(self.left, _SPARED_FOR_LINES)
        for at in [at for at in self._open if self._groups[at].results()][:_RECENT_STEPS]:
            self._take(at, numbers=[number for number, _ in self._groups[at].results()])

    def keep_named_lines(self) -> None:
        self._spared = int(self.left * (1 - _LINES_SHARE))
        places, results = self._old_results()
        if not results:
            return
        known = self._known_names()
        chosen: dict[int, list[names.Offer]] = {}
        misfits = 0
        for offer in names.offers(results, known):
            at, _ = places[offer.source]
            was_kept = self.kept[at] is not None
            if self._take(
                at, self._groups[at].stub_tokens(), extra=offer.tokens + _LINES_NOTE * (offer.source not in chosen)
            ):
                chosen.setdefault(offer.source, []).append(offer)
                known |= offer.line.names
                if not was_kept:
                    known |= self._names_of_own(at)
            elif (misfits := misfits + 1) == _MOST_MISFITS:
                break
        self._spared = 0
        for source, taken in chosen.items():
            self._price_lines(*places[source], taken)

    def keep_older_talk(self) -> None:
        """Whole exchanges, newest first. None jumps the queue."""
        self._spare(1)
        for at in self._open:
            if self._ended(at) and at in self._ends(at) and not self._take_talk(at):
                if self._limits.keep_instructions:
                    self._cut_talk(at)
                break

    def keep_small_and_new(self) -> None:
        """The other calls and results, by their size times their age."""
        self._spare(1)
        wishes = []
        for at in self._open:
            age = len(self._groups) - at
            if self.kept[at] is None and not self._groups[at].is_opening:
                wishes.append((self._own[at] * age, -at, -1))
            wishes += [
                ((self._own[at] + result.tokens) * age, -at, number) for number, result in self._groups[at].results()
            ]
        for _, at, number in sorted(wishes):
            self._take(-at, numbers=[number] if number >= 0 else ())

    def keep_old_hits_and_reasoning(self) -> None:
        """Each newest first, for as long as they fit."""
        present = [at for at in self._open if (kept := self.kept[at]) and kept.own_tokens >= self._own[at]]
        hits = [
            (at, number)
            for at in present
            for number, part in reversed(list(enumerate(self._groups[at].clearable)))
            # A user message without an answer may come to stand beside the question, where its hits would rank again.
            if isinstance(part, Hit) and self._ends(at) != [at]
        ]
        all(self._take(at, numbers=[number]) for at, number in hits)
        all(self._take(at, self._groups[at].cleared_tokens) for at in present)

    def keep_ends_of_a_result(self) -> None:
        """Only without a stride: a cut that moved with every request would spoil the prompt cache."""
        for at in self._open if self.left >= RESULT_STUB else ():
            for number, result in reversed(self._groups[at].results()):
                if (kept := self.kept[at]) and number not in kept.whole and number not in kept.lines:
                    kept.cut = number, result.cleared_tokens + self.left
                    kept.tokens, self.left = kept.tokens + self.left, 0
                    return

    def beginning(self) -> int:
        """How many groups the next trims of this cycle are to leave alone."""
        tokens = count = 0
        for kept in self.kept:
            tokens += kept.tokens if kept else 0
            if tokens > self._size * _SETTLED_SHARE:
                break
            count += 1
        return count

    # What the tiers share.

    @property
    def _steady(self) -> int:
        return int(self._size / max(1 - self._limits.stride_share, 0.4))

    def _spare(self, share: float) -> None:
        self._spared = max(self.left - int(self._size * share), 0)

    def _ended(self, at: int) -> bool:
        return self._groups[at].exchange.end <= self._start + len(self._groups)

    def _opening(self, at: int) -> int:
        return self._groups[at].exchange.start - self._start

    def _ends(self, at: int) -> list[int]:
        """The groups without which none of its exchange may stay: the user's message, and the answer."""
        opening = self._opening(at)
        ends = [opening] if self._groups[opening].is_opening else []
        closing = self._groups[at].exchange.end - self._start - 1
        return [*ends, closing] if self._ended(at) and closing not in ends else ends

    def _instructs(self, at: int) -> bool:
        return any([turn.instructs for turn in self._groups[at].turns])

    def _shortened(self, at: int) -> int:
        """The tokens of a group in the remains of an exchange."""
        stub = self._groups[at].stub_tokens()
        return min(self._own[at], stub + _SHORT_MESSAGE) if self._instructs(at) else stub

    def _growth(self, at: int, own_tokens: int) -> int:
        kept = self.kept[at]
        return 0 if at < self._settled else max(own_tokens - kept.own_tokens, 0) if kept else own_tokens

    def _grow(self, at: int, own_tokens: int) -> None:
        if at < self._settled:
            return
        growth, group = self._growth(at, own_tokens), self._groups[at]
        if (kept := self.kept[at]) is None:
            free = {number for number, part in enumerate(group.clearable) if part.tokens <= part.cleared_tokens}
            kept = self.kept[at] = Kept(group.cleared_tokens, whole=free)
        kept.own_tokens += growth
        kept.tokens += growth
        self.left -= growth

    def _take(
        self, at: int, own_tokens: int | None = None, numbers: Iterable[int] = (), extra: int = 0, revives: bool = False
    ) -> bool:
        """Keeps a group's own text and calls, these of its parts whole, and `extra` more, if the tier has the room.

        Only with `keep_instructions` or `revives` does that bring back an exchange that has gone.
        """
        wanted = {end: self._shortened(end) for end in self._ends(at) if self.kept[end] is None and end != at}
        if wanted and not (revives or self._limits.keep_instructions):
            return False
        if self.kept[at] is None and self._ended(at) and not (wanted or revives or self._limits.keep_instructions):
            if not any(self.kept[end] for end in self._ends(at)):
                return False
        wanted[at] = self._own[at] if own_tokens is None else own_tokens
        kept, parts = self.kept[at], self._groups[at].clearable
        new = [number for number in set(numbers) if not (kept and number in kept.whole)]
        extra += sum([parts[number].tokens - self._price(at, number) for number in new])
        if not self._grow_all(wanted, extra):
            return False
        kept = self.kept[at]
        assert kept is not None
        kept.tokens += extra
        self.left -= extra
        kept.whole.update(new)
        return True

    def _grow_all(self, wanted: dict[int, int], extra: int = 0) -> bool:
        if extra + sum([self._growth(at, tokens) for at, tokens in wanted.items()]) > self.left - self._spared:
            return False
        for at, tokens in wanted.items():
            self._grow(at, tokens)
        return True

    def _price(self, at: int, number: int) -> int:
        """Of a result or hit that is not whole."""
        part, kept = self._groups[at].clearable[number], self.kept[at]
        if kept and number in kept.lines and isinstance(part, Result):
            return part.with_lines(kept.lines[number]).tokens
        return part.cleared_tokens

    def _take_talk(self, at: int) -> bool:
        """The user's message and the answer of its exchange, whole."""
        return self._grow_all({end: self._own[end] for end in self._ends(at)})

    def _cut_talk(self, at: int) -> None:
        """The same, cut to the room that is left. The answer gives way first."""
        ends = self._ends(at)
        if self._grow_all({end: self._groups[end].stub_tokens() for end in ends}):
            for end in ends:
                if kept := self.kept[end]:
                    self._grow(end, min(self._own[end], kept.own_tokens + self.left - self._spared))

    def _keep_instructions(self, places: list[int]) -> None:
        """Short ones outlive long ones, and one that a later message repeats, such as "continue", goes first."""
        seen: set[tuple[str, ...]] = set()
        order = []
        for at in places:
            turns = [turn for turn in self._groups[at].turns if turn.instructs]
            words = tuple([prose.text for turn in turns for prose in turn.prose])
            order.append((bool(words) and words in seen, self._shortened(at) < self._own[at], -at))
            seen.add(words)
        order.sort()
        for _, _, at in order:
            self._take(-at, self._shortened(-at))
        for _, is_long, at in order:
            if is_long and self.kept[-at]:
                self._take(-at)

    def _old_results(self) -> tuple[list[tuple[int, int]], list[tuple[Result, int]]]:
        """Those that could shrink to lines: their places, and each with its age."""
        places, results = [], []
        reach = self._size * _LINES_REACH
        for at in self._open:
            group, kept = self._groups[at], self.kept[at]
            if (reach := reach - min(group.tokens, self._size)) < 0:
                break
            for number, result in group.results():
                # Hits have a rank and markup, which lines would lose.
                if not (kept and number in kept.whole) and result.tokens > result.cleared_tokens and not result.hits():
                    places.append((at, number))
                    results.append((result, len(self._groups) - at))
        return places, results

    def _known_names(self) -> set[int]:
        known: set[int] = set()
        for at, kept in enumerate(self.kept):
            if kept is None:
                continue
            if kept.own_tokens >= self._own[at]:
                known |= self._names_of_own(at)
            for number, result in self._groups[at].results():
                if number in kept.whole:
                    known |= names.names_of(result.texts())
                elif number in kept.lines:
                    known |= names.names_of(result.texts(), kept.lines[number])
        return known

    def _names_of_own(self, at: int) -> set[int]:
        group = self._groups[at]
        texts = [prose.text for turn in group.turns if turn.role is not SYSTEM for prose in turn.prose]
        return names.names_of(["", *texts, *(result.call[1] for _, result in group.results() if result.call)])

    def _price_lines(self, at: int, number: int, taken: list[names.Offer]) -> None:
        """Puts the real price in the place of the guess. A result that is hardly dearer whole stays whole."""
        kept, result = self.kept[at], self._groups[at].clearable[number]
        assert kept is not None and isinstance(result, Result)
        guess = _LINES_NOTE + sum([offer.tokens for offer in taken])
        kept.tokens -= guess
        self.left += guess
        while taken:
            numbers = sorted([offer.line.number for offer in taken])
            tokens = result.with_lines(numbers).tokens
            if result.tokens <= tokens + _LINES_NOTE and self._take(at, 0, numbers=[number]):
                return
            if tokens < result.tokens and self._take(at, 0, extra=tokens - result.cleared_tokens):
                kept.lines[number] = numbers
                return
            taken = taken[: len(taken) * 3 // 4]
