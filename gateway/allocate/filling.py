"""Keeps the books while a room is given out, so that whatever is taken leaves a valid conversation."""

from collections.abc import Container, Iterable, Sequence

from msgspec import Struct

from gateway.prompt.groups import Group
from gateway.prompt.lines import Line

_SHORT_MESSAGE = 150  # tokens beyond a stub, that a user's message keeps in the remains of its exchange


class Kept(Struct, gc=False):
    """What stays of one group. Its results go by their numbers, and are cleared unless named here."""

    own_tokens: int = 0  # that its text, calls and placeholders may take
    is_shortened: bool = True  # whether that is less than they have
    tokens: int = 0  # in all
    whole: set[int] = set()
    lines: dict[int, tuple[list[Line], int]] = {}  # a result's lines, and what it then costs
    last_hits: int = 0  # how many of its old hits stay
    cuts: dict[int, int] = {}  # the tokens that a result may take, with both its ends

    def price(self, number: int) -> int | None:
        """Of a result that has shrunk."""
        return self.lines[number][1] if number in self.lines else self.cuts.get(number)


class Filling:
    """Groups go by their number in the row, which begins at the prompt's position `start`."""

    def __init__(
        self,
        groups: Sequence[Group],
        start: int,
        size: int,
        settled: list[Kept | None],
        barred: Container[int],
        keeps_remains: bool,
    ) -> None:
        self.groups = groups
        self.size = size
        self.keeps_remains = keeps_remains
        self.settled = len(settled)  # the first groups, which an earlier trim has decided
        self.kept = settled + [None] * (len(groups) - len(settled))
        self.left = size - sum([kept.tokens for kept in settled if kept])
        self.spared = 0  # of what is left, the current tier may not touch this
        self.newest_first = [at for at in range(len(groups) - 1, len(settled) - 1, -1) if at not in barred]
        self.end = start + len(groups)  # what lies beyond had not been said when this trim was due
        # Without finished reasoning, which is a tier of its own.
        self.own_tokens = [
            group.cleared_tokens - group.reasoning_tokens * (group.exchange.end <= self.end) for group in groups
        ]
        self.start = start

    def is_finished(self, at: int) -> bool:
        """Of its exchange."""
        return self.groups[at].exchange.end <= self.end

    def ends(self, at: int) -> tuple[int, ...]:
        """The groups without which none of its exchange may stay: the user's message, and the answer."""
        exchange = self.groups[at].exchange
        first, last = exchange.start - self.start, exchange.end - self.start - 1
        opening = (first,) if self.groups[first].is_opening else ()
        return (*opening, last) if exchange.end <= self.end and opening != (last,) else opening

    def taken(self, at: int) -> int:
        return kept.tokens if (kept := self.kept[at]) else 0

    def allow(self, tokens: float) -> None:
        """The most that the next tier may take."""
        self.spared = max(self.left - int(tokens), 0)

    def remains_tokens(self, at: int) -> int:
        """Of a group, where only the remains of its exchange stay."""
        group = self.groups[at]
        return min(self.own_tokens[at], group.stub_tokens() + _SHORT_MESSAGE * group.instructs)

    def take(self, at: int, own_tokens: int, numbers: Iterable[int] = (), extra: int = 0, revive: bool = False) -> bool:
        """Keeps so much of a group's own, these of its results whole, and `extra` more, if the tier has the room.

        An exchange that has gone comes back with it, as remains, only where those are kept or `revive` says so.
        """
        kept, results = self.kept[at], self.groups[at].results
        new = [number for number in numbers if not (kept and number in kept.whole)]
        for number in new:
            extra += results[number].tokens - ((kept and kept.price(number)) or results[number].cleared_tokens)
        if extra + self._growth(at, own_tokens) > self.left - self.spared:
            return False
        if kept is None and (missing := [end for end in self.ends(at) if self.kept[end] is None]):
            wanted = {end: self.remains_tokens(end) for end in missing} | {at: own_tokens}
            if not (revive or self.keeps_remains) or not self.take_own(wanted, extra):
                return False
        self.grow(at, own_tokens)
        self.charge(at, extra).whole.update(new)
        return True

    def take_own(self, wanted: dict[int, int], extra: int = 0) -> bool:
        """Lets each of these groups keep so much of its own, if the tier has room for that and for `extra`."""
        for at, tokens in wanted.items():
            extra += self._growth(at, tokens)
        if extra > self.left - self.spared:
            return False
        for at, tokens in wanted.items():
            self.grow(at, tokens)
        return True

    def grow(self, at: int, own_tokens: int) -> None:
        """The same for one group, room or not."""
        if at < self.settled:
            return
        group = self.groups[at]
        if (kept := self.kept[at]) is None:
            kept = self.kept[at] = Kept()
            if group.results:
                kept.whole = {n for n, result in enumerate(group.results) if result.tokens <= result.cleared_tokens}
        if (growth := own_tokens - kept.own_tokens) >= 0:
            kept.own_tokens, kept.is_shortened = own_tokens, own_tokens < group.cleared_tokens
            kept.tokens += growth
            self.left -= growth

    def spend(self, at: int, tokens: int) -> bool:
        """On a group that is kept, if the tier has the room."""
        return tokens <= self.left - self.spared and bool(self.charge(at, tokens))

    def charge(self, at: int, tokens: int) -> Kept:
        kept = self.kept[at]
        assert kept is not None
        kept.tokens += tokens
        self.left -= tokens
        return kept

    def _growth(self, at: int, own_tokens: int) -> int:
        kept = self.kept[at]
        return own_tokens if kept is None else 0 if at < self.settled else max(own_tokens - kept.own_tokens, 0)
