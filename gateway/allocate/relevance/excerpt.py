"""Cuts a long text to both its ends, and to the lines between them that match what is asked there."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from gateway.allocate.relevance.terms import terms
from gateway.prompt.json_cut import omitted
from gateway.prompt.parts import ELLIPSIS
from gateway.tokens.counter import Counter as TokenCounter

Range = tuple[int, int]

_GAP_TOKENS = 11  # of the note on what was left out
_SHORTEST_LINE = 24  # characters; a shorter one, such as a heading, goes with the next
_MOST_LINES = 40_000  # a larger text is judged in longer pieces
_REST_OF_LINE = re.compile(r".{0,300}+(?:\n|\Z)|.{0,300}?(?:[.!?]\s|[。！？])|.{0,300}\s|.{0,300}")
_ASKING = 400  # characters at each end, in which a request is looked for
_SENTENCE = re.compile(r"(?:[^.!?。！？؟\n]|[.!](?=\S))++[?？؟]?")
_WORD_WITH_DIGIT = re.compile(r"\b(?=\w{6})[^\W\d]*+\d\w*+")  # an id, of which a stem says too little
# Whatever is asked about a log, these lines are wanted.
_ALARMS = "error exception fail fatal panic traceback"
# The weight of a term, by where it stands.
_IN_QUESTION, _IN_OUTER_SENTENCE, _IN_ALARMS, _NEAR_END = 4.0, 2.0, 1.5, 0.5
_COMMON_SHARE = 5  # a term in more than a fifth of the lines tells none apart
_WEAK_SHARE = 4  # a line that scores less than a quarter of the best is no match
_MOST_MATCHES = 500


class Excerpts:
    """Of one text of `tokens` tokens, which is searched only once however many are tried."""

    def __init__(self, text: str, tokens: int, counter: TokenCounter, asked_beside: Sequence[str] | None) -> None:
        """`asked_beside` are the texts that came with it. With None, only its ends are kept."""
        self._text = text
        self._tokens = tokens
        self._counter = counter
        self._matches = [] if asked_beside is None else _matching_lines(text, _asked([text, *asked_beside]))

    def within(self, room: int) -> str:
        """In about `room` tokens, of which the ends get at least half."""
        text = self._text
        least_head, least_tail = self._ends(room // 2 - _GAP_TOKENS)
        left = room // 2
        lines: dict[int, int] = {}  # the end of each, by its start
        ends: set[int] = set()
        for start, end in self._matches:
            if start in lines or end <= least_head or start >= least_tail or left < _GAP_TOKENS:
                continue
            gaps = 1 - (start in ends) - (end in lines)
            if (tokens := self._counter.count(text[start:end]) + gaps * _GAP_TOKENS) <= left:
                lines[start] = end
                ends.add(end)
                left -= tokens
        head, tail = self._ends(room // 2 + left - _GAP_TOKENS)
        return "".join(_with_gaps(text, sorted([(0, head), *lines.items(), (tail, len(text))])))

    def _ends(self, tokens: int) -> Range:
        """Where the beginning stops and the end starts. Half a line or half a number would mislead."""
        text, tokens = self._text, max(tokens, 2)
        beginning, end = self._counter.both_ends(text, tokens, tokens // 2, self._tokens)
        head, tail = len(beginning), len(text) - len(end)
        stops = (text.rfind(space, head * 3 // 4, head) for space in "\n ")
        starts = (text.find(space, tail, tail + len(end) // 4) for space in "\n ")
        return next((at + 1 for at in stops if at >= 0), head), next((at + 1 for at in starts if at >= 0), tail)


def _asked(texts: Iterable[str]) -> dict[str, float]:
    """The terms at the ends of these texts, with their weights."""
    weighed = [(_IN_ALARMS, _ALARMS)]
    for text in texts:
        first, last = _SENTENCE.findall(text[:_ASKING].lstrip()), _SENTENCE.findall(text[-_ASKING:].rstrip())
        for sentences in (first, last[::-1]):
            weighed += [(_IN_QUESTION if each[-1] in "?？؟" else _NEAR_END, each) for each in sentences]
            weighed += [(_IN_OUTER_SENTENCE, each) for each in sentences[:1]]
    return {term: weight for weight, sentence in sorted(weighed) for term in _terms(sentence)}


def _terms(text: str) -> set[str]:
    """With shorter stems too, so that "fail" meets "failed"."""
    found = terms(text)
    return found.union([term[:4] for term in found], _WORD_WITH_DIGIT.findall(text))


def _matching_lines(text: str, asked: dict[str, float]) -> list[Range]:
    """The best first, and then the line after each, which often holds what a heading or an error announces."""
    lines = list(_lines(text))
    shared = [tuple(asked.keys() & _terms(text[start:end])) for start, end in lines]
    weights = {
        term: asked[term] * math.log(len(lines) / count) if count <= max(len(lines) // _COMMON_SHARE, 2) else 0
        for term, count in Counter(term for found in shared for term in found).items()
    }
    # The ends match themselves. Only an exact sum is the same in any order of a set.
    inner = [at for at, (start, end) in enumerate(lines) if end > _ASKING and start < len(text) - _ASKING]
    scores = {at: math.fsum(map(weights.__getitem__, shared[at])) for at in inner[1:-1]}
    least = max(scores.values(), default=0) / _WEAK_SHARE
    best = sorted([at for at in scores if scores[at] > least], key=scores.__getitem__, reverse=True)[:_MOST_MATCHES]
    return [lines[at + after] for after in (0, 1) for at in best]


def _lines(text: str) -> Iterator[Range]:
    """A long line is its sentences."""
    start, least = 0, max(_SHORTEST_LINE, len(text) // _MOST_LINES)
    while start < len(text):
        rest = _REST_OF_LINE.match(text, start + least)
        assert rest is not None
        yield start, (start := rest.end())


def _with_gaps(text: str, kept: list[Range]) -> Iterator[str]:
    position = 0
    for start, end in kept:
        if start > position:
            line_break = "" if text[position - 1 : position] == "\n" else "\n"
            yield f"{line_break}{ELLIPSIS} {omitted(start - position, 'characters')} {ELLIPSIS}\n"
        yield text[max(start, position) : end]
        position = max(position, end)
