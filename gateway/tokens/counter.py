"""A tokenizer with a bounded memory of its counts: an agent resends nearly all of its last request."""

import functools
from collections.abc import Callable, Sequence

from gateway.tokens import tokenizers

CACHED_COUNTS = 50_000  # in each of two generations, about 4 MB each
_LONG_TOKEN = 8  # characters; few texts average more


class Counter:
    """Remembers counts by the text's 64-bit hash, so the cache holds no prompt and its size is fixed."""

    def __init__(self, tokenizer: tokenizers.Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._recent: dict[int, int] = {}
        self._earlier: dict[int, int] = {}

    def count(self, text: str) -> int:
        # Strings of different widths can have the same bytes, and so the same hash.
        key = hash(text) + len(text)
        tokens = self._recent.get(key)
        if tokens is None:
            tokens = self._recent[key] = self._earlier.get(key) or self._tokenizer.count(text)
            if len(self._recent) > CACHED_COUNTS:
                self._age()
        return tokens

    def derived(self, compute: Callable[..., int], *texts: str | bytes) -> int:
        """`compute(self, *texts)`, remembered. `compute` must be a plain function of its arguments."""
        key = hash((compute, *texts, *map(len, texts)))
        tokens = self._recent.get(key)
        if tokens is None:
            tokens = self._recent[key] = self._earlier.get(key) or compute(self, *texts)
            if len(self._recent) > CACHED_COUNTS:
                self._age()
        return tokens

    def adds_up(self, pieces: Sequence[str]) -> bool:
        """Whether these texts, none of them empty, cost together what they cost apart, also with any left out."""
        return all(map(self._tokenizer.adds_up, pieces, pieces[1:]))

    def joined(self, pieces: Sequence[str]) -> int:
        """The exact count of the pieces as one text, from their own counts wherever those add up."""
        tokens = 0
        run: list[str] = []
        for piece in filter(None, pieces):
            if run and self._tokenizer.adds_up(run[-1], piece):
                tokens += self.count("".join(run))
                run.clear()
            run.append(piece)
        return tokens + self.count("".join(run))

    def beginning(self, text: str, tokens: int, total: int = 0) -> str:
        """About the first `tokens` tokens, in whole characters. Knowing the text's `total` saves reading too far."""
        reach = 16 + (len(text) * tokens * 9 // (8 * total) if total else tokens * _LONG_TOKEN)
        while (length := self._tokenizer.fitting_length(text[:reach], tokens)) == reach:
            reach *= 2
        return text[:length]

    def both_ends(self, text: str, tokens: int, at_end: int, total: int) -> tuple[str, str]:
        """The beginning and the end of a text of `total` tokens, in about `tokens` together."""
        beginning = self.beginning(text, tokens - at_end, total)
        reach = 16 + len(text) * at_end * 9 // (8 * max(total, 1))
        end = text[max(len(text) - reach, len(beginning)) :]
        excess = self._tokenizer.count(end) - at_end
        return beginning, end[self._tokenizer.fitting_length(end, excess) :] if excess > 0 else end

    def _age(self) -> None:
        self._earlier, self._recent = self._recent, {}


def counter_for(tokenizer: str, runes_per_token: float) -> Counter:
    return _shared(tokenizer, runes_per_token if tokenizer == tokenizers.ESTIMATE else 0)


@functools.cache  # keyed by the config, never by a request
def _shared(tokenizer: str, runes_per_token: float) -> Counter:
    return Counter(tokenizers.load(tokenizer, runes_per_token))
