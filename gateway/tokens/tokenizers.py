"""Every way of counting text, behind one small interface."""

import functools
import math
import re
from typing import Protocol

import toktok
lazy import tokenizers  # slow to import, and few configs need it

from gateway.errors import ConfigError
from gateway.tokens import cjk

ENCODINGS = ("o200k_base", "cl100k_base")
ESTIMATE = "estimate"

_ALL = 2**40
_SURROGATE = re.compile("[\ud800-\udfff]")
# Both of OpenAI's encodings end a token at the end of a line, unless the next one is blank or starts with "/".
_LINE_START = re.compile(r"[^\s/]|[ \t]+\S")


class Tokenizer(Protocol):
    def count(self, text: str) -> int: ...

    def fitting_length(self, text: str, tokens: int) -> int:
        """How many characters of `text` about `tokens` tokens hold. A cut can merge differently, so recount."""

    def adds_up(self, before: str, after: str) -> bool:
        """Whether two adjacent texts are sure to cost together what they cost apart."""


class Encoding:
    """One of OpenAI's vocabularies, from toktok's wheel. The spellings of special tokens are ordinary text."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._cjk = cjk.CjkRuns() if name == cjk.ENCODING else None
        self.count("")  # loads the vocabulary

    def count(self, text: str) -> int:
        tokens = 0
        if self._cjk and not text.isascii():
            tokens, text = self._cjk.take(text)
        # `truncate` also gives the whole count, and `batch_count` takes 45 µs to start.
        try:
            return tokens + int(toktok.truncate(text, _ALL, self._name)[1])
        except UnicodeEncodeError:
            return tokens + self.count(_encodable(text))

    def fitting_length(self, text: str, tokens: int) -> int:
        try:
            return len(toktok.truncate(text, tokens, self._name)[0])
        except UnicodeEncodeError:
            return self.fitting_length(_encodable(text), tokens)

    def adds_up(self, before: str, after: str) -> bool:
        return before[-1] == "\n" and _LINE_START.match(after) is not None


class Estimate:
    def __init__(self, runes_per_token: float) -> None:
        self._runes = runes_per_token

    def count(self, text: str) -> int:
        return math.ceil(len(text) / self._runes)

    def fitting_length(self, text: str, tokens: int) -> int:
        return min(len(text), int(tokens * self._runes))

    def adds_up(self, before: str, after: str) -> bool:
        return False


class TokenizerFile:
    """A Hugging Face `tokenizer.json`."""

    def __init__(self, path: str) -> None:
        try:
            compiled = tokenizers.Tokenizer.from_file(path).compile()
        except (OSError, ValueError) as error:
            names = ", ".join(("auto", *ENCODINGS, ESTIMATE))
            raise ConfigError(f"tokenizer: cannot load {path} ({error}); use {names} or a tokenizer.json") from None
        # A file may ask for truncation or padding, and either would falsify the count.
        self._encode = functools.partial(compiled.encode, add_special_tokens=False, padding=None, truncation=None)

    def count(self, text: str) -> int:
        return len(self._encode(_encodable(text)))

    def fitting_length(self, text: str, tokens: int) -> int:
        # The library gives no offsets. So walk in ever shorter stretches, which reads the text about three times.
        length, stretch = 0, max(tokens, 1)
        while stretch and length < len(text):
            cost = self.count(text[length : length + stretch])
            if cost <= tokens:
                length, tokens = length + stretch, tokens - cost
            else:
                stretch //= 2
        return min(length, len(text))

    def adds_up(self, before: str, after: str) -> bool:
        return False


def load(name: str, runes_per_token: float) -> Tokenizer:
    if name == ESTIMATE:
        return Estimate(runes_per_token)
    return Encoding(name) if name in ENCODINGS else TokenizerFile(name)


def _encodable(text: str) -> str:
    """Lone surrogates count as U+FFFD, as they do in tiktoken."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
