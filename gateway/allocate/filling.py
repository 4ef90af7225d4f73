"""Keeps the books while a room is given out, so that whatever is taken leaves a valid conversation."""

from collections.abc import Container, Iterable, Sequence

from msgspec import Struct

from gateway.prompt.groups import Group
from gateway.prompt.results import Result

_SHORT_MESSAGE = 150  # tokens beyond a stub, that a user's message keeps in the remains of its exchange


class Kept(Struct, gc=False):
    """What stays of one group. Its results and hits go by their numbers, and are cleared unless named here."""

    own_tokens: int = 0  # that its text, calls and placeholders may take
    is_shortened: bool = True  # whether that is less than they have
    tokens: int = 0  # in all
    whole: set[int] = set()
    lines: dict[int, list[int]] = {}
    cut: tuple[int, int] | None = None  # a result's number, and the tokens that it may take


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
        self.finished = [group.exchange.end <= self.end for group in groups]
        self.results = [group.results() for group in groups]
        # Without finished reasoning, which is a tier of its own.
        self.own_tokens = [
            group.cleared_tokens - (group.reasoning_tokens() if finished else 0)
            for group, finished in zip(groups, self.finished, strict=True)
        ]
        self._ends: list[tuple[int, ...]] = []
        for at, group in enumerate(groups):
            if group.exchange.start == start + at:
                ends = [at] if group.is_opening else []
                ends += [group.exchange.end - start - 1] if self.finished[at] else []
            self._ends.append(tuple(dict.fromkeys(ends)) if group.exchange.start == start + at else self._ends[-1])

    def ends(self, at: int) -> tuple[int, ...]:
        """The groups without which none of its exchange may stay: the user's message, and the answer."""
        return self._ends[at]

    def allow(self, tokens: float) -> None:
        """The most that the next tier may take."""
        self.spared = max(self.left - int(tokens), 0)

    def remains_tokens(self, at: int) -> int:
        """Of a group, where only the remains of its exchange stay."""
        group = self.groups[at]
        return min(self.own_tokens[at], group.stub_tokens() + _SHORT_MESSAGE * group.instructs)

    def take(self, at: int, own_tokens: int, numbers: Iterable[int] = (), extra: int = 0, revive: bool = False) -> bool:
        """Keeps so much of a group's own, these of its parts whole, and `extra` more, if the tier has the room.

        An exchange that has gone comes back with it, as remains, only where those are kept or `revive` says so.
        """
        kept = self.kept[at]
        wanted = {}
        if kept is None:
            missing = [end for end in self._ends[at] if self.kept[end] is None]
            if missing and not (revive or self.keeps_remains):
                return False
            wanted = {end: self.remains_tokens(end) for end in missing}
        wanted[at] = own_tokens
        new = [number for number in numbers if not (kept and number in kept.whole)]
        for number in new:
            extra += self.groups[at].clearable[number].tokens - self._price(at, number)
        if not self.take_own(wanted, extra):
            return False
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
        growth, group = self._growth(at, own_tokens), self.groups[at]
        if self.kept[at] is None:
            short = {number for number, result in self.results[at] if result.tokens <= result.cleared_tokens}
            self.kept[at] = Kept(whole=short)
        kept = self.charge(at, growth)
        kept.own_tokens += growth
        kept.is_shortened = kept.own_tokens < group.cleared_tokens

    def charge(self, at: int, tokens: int) -> Kept:
        kept = self.kept[at]
        assert kept is not None
        kept.tokens += tokens
        self.left -= tokens
        return kept

    def _growth(self, at: int, own_tokens: int) -> int:
        kept = self.kept[at]
        return own_tokens if kept is None else 0 if at < self.settled else max(own_tokens - kept.own_tokens, 0)

    def _price(self, at: int, number: int) -> int:
        """Of a result or hit that is not whole."""
        part, kept = self.groups[at].clearable[number], self.kept[at]
        if kept and number in kept.lines and isinstance(part, Result):
            return part.with_lines(kept.lines[number]).tokens
        return part.cleared_tokens
