"""How well texts match a question, by the terms that they share with it. It needs no model and no dictionary."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from itertools import chain
from operator import add

STEM = 5  # characters; a word's beginning stands for all its forms
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about an and are as at be been by can did do does for from had has have he her his how i in is it its
        many much of on or s she that the their there they this to was we were what when where which who whom whose
        why will with you""",
    )
)

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, and Korean glues its particles to the word.
_HAN = "\u3400-\u9fff\U00020000-\U000323af"
_RUN = re.compile(f"[\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\uac00-\ud7a3{_HAN}]+")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
# To `re` the vowel signs of Indic scripts are no letters.
_SIGNS = "".join([sign for sign in map(chr, range(0x900, 0xE00)) if unicodedata.category(sign).startswith("M")])
_WORD = re.compile(rf"[\w{_SIGNS}]+")
_ASCII_WORDS = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}
# A question often goes without the accents and the Hebrew or Arabic vowel points that a passage has.
_ACCENT = re.compile("[\u0300-\u036f\u05b0-\u05bd\u0640\u064b-\u065f]")
_ARABIC_ARTICLE = re.compile(r"\bال(?=\w\w)")
_MOST_LOOKED_FOR = 200
_SLICE = 1000  # characters; normalising takes quadratic time on a long run of accents


def terms(text: str) -> set[str]:
    """The stems of its words, pairs of characters where a script has no spaces, and each Han character."""
    text = _plain(text)
    found = set(_stems(text))
    if not text.isascii():
        for run in _RUN.findall(text):
            found.update(map(add, run, run[1:]) if len(run) > 1 else run)
        found.update(_IDEOGRAPH.findall(text))
    return found


class Asked:
    """A question's terms. To look for a few in a text is much quicker than to list all the terms of that text."""

    def __init__(self, question: str) -> None:
        self.terms = terms(question)
        self._unspaced = [term for term in self.terms if _RUN.match(term)]

    def found_in(self, text: str) -> set[str]:
        if len(self._unspaced) > _MOST_LOOKED_FOR:
            return terms(text) & self.terms
        text = _plain(text)
        found = {term for term in self._unspaced if term in text}
        return found | self.terms.intersection(_stems(text)) if len(self._unspaced) < len(self.terms) else found


def rarities(texts: Sequence[Set[str]]) -> dict[str, float]:
    """A term weighs more the fewer of the texts hold it."""
    holders = Counter(chain.from_iterable(texts))
    return {term: math.log((len(texts) + 1) / (count + 0.5)) for term, count in holders.items()}


def matches(texts: Sequence[Set[str]], weights: Mapping[str, float]) -> list[float]:
    """The weight of each text's terms, as a share of the best text's."""
    # A set's order differs between processes, and only an exact sum is the same in any order.
    sums = [math.fsum(map(weights.__getitem__, text)) for text in texts]
    best = max(sums, default=0) or 1
    return [total / best for total in sums]


def _stems(text: str) -> list[str]:
    if text.isascii():
        words = text.translate(_ASCII_WORDS).split()
    else:
        words = _WORD.findall(_RUN.sub(" ", text).casefold().replace("_", " "))
    return [word[:STEM] for word in words if word not in STOP_WORDS]


def _plain(text: str) -> str:
    if text.isascii():
        return text
    if len(text) > _SLICE:
        return "".join([_plain(text[start : start + _SLICE]) for start in range(0, len(text), _SLICE)])
    unaccented = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", _ARABIC_ARTICLE.sub("", unaccented) if "ال" in unaccented else unaccented)
