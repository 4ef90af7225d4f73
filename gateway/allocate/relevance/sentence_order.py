"""Orders the sentences of ranked hits by how likely each is to hold the answer."""

import heapq
import re
from collections.abc import Sequence
from itertools import chain

from gateway.allocate.relevance.terms import Asked, matches, rarities, terms

# The weights of signals that each lie between 0 and 1. Measure a change with benchmarks/answers.py.
OWN = 4.0  # the sentence matches the question
NEIGHBOUR = 0.5  # the one before or after it does
EARLY = 1.5  # it stands early in its hit, where the subject is named
NUMBER = 1.5  # it holds a number, and the question asks for one
RANK = 4.0  # the retriever knows what words cannot show
HIT = 2.0  # its hit as a whole matches
TITLE = 2.0  # its hit's first words do
HOP = 1.5  # the best sentences of other hits name those first words

TITLE_LENGTH = 24  # characters
LEADS = 3  # sentences that a second hop starts from
SHORTEST_REPEAT = 30  # bytes; shorter sentences, such as lines of code, recur by chance

_ASKS_FOR_NUMBER = re.compile(
    r"\b(?:when|how (?:many|much|long|old|far|big|tall|large|high|often)"
    r"|year|date|percent|percentage|number|population|age|century|decade)\b"
    r"|多少|几|哪一?年|何时|什么时候|时间|多[大长高久远]|年份",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"\d+")

Passages = Sequence[list[str]]  # the sentences of each hit, best hit first
Sentence = tuple[int, int]  # the rank of its hit, and its position there


def best_first(passages: Passages, question: str) -> list[Sentence]:
    """Every sentence, or none if the passages share no term with the question."""
    asked = Asked(question)
    shared = [[asked.found_in(text) for text in passage] for passage in passages]
    if not any(map(any, shared)):
        return []
    titles = [terms(passage[0][:TITLE_LENGTH]) if passage else set() for passage in passages]
    by_hit = _hit_scores([set[str]().union(*found) for found in shared], titles)
    sentences = [(rank, position) for rank, passage in enumerate(passages) for position in range(len(passage))]
    by_sentence = _sentence_scores(sentences, list(chain.from_iterable(shared)))
    scores = {sentence: by_hit[sentence[0]] + score for sentence, score in zip(sentences, by_sentence, strict=True)}

    if _ASKS_FOR_NUMBER.search(question):
        given = set(_DIGITS.findall(question))
        for rank, position in sentences:
            if not given.issuperset(_DIGITS.findall(passages[rank][position])):
                scores[rank, position] += NUMBER
    leads = heapq.nlargest(LEADS, sentences, key=scores.__getitem__)
    hops = _hops([(rank, terms(passages[rank][position]) - asked.terms) for rank, position in leads], titles)
    sentences.sort(key=lambda sentence: scores[sentence] + HOP * hops[sentence[0]], reverse=True)
    return _repeats_last(sentences, passages)


def _hit_scores(shared: list[set[str]], titles: list[set[str]]) -> list[float]:
    weights = rarities(shared)
    whole = matches(shared, weights)
    title = matches(list(map(set.intersection, shared, titles)), weights)
    return [RANK * (rank + 1) ** -0.5 + HIT * whole[rank] + TITLE * title[rank] for rank in range(len(shared))]


def _sentence_scores(sentences: list[Sentence], shared: list[set[str]]) -> list[float]:
    own = dict(zip(sentences, matches(shared, rarities(shared)), strict=True))
    return [
        OWN * match
        + NEIGHBOUR * max(own.get((rank, position - 1), 0), own.get((rank, position + 1), 0))
        + EARLY * (position + 1) ** -0.5
        for (rank, position), match in own.items()
    ]


def _hops(leads: list[tuple[int, set[str]]], titles: list[set[str]]) -> list[float]:
    """Asked where a film's director was born, only the sentence that names her leads to the hit about her."""
    named = [
        set[str]().union(*[title & lead for source, lead in leads if source != rank])
        for rank, title in enumerate(titles)
    ]
    return matches(named, rarities(named))


def _repeats_last(sentences: list[Sentence], passages: Passages) -> list[Sentence]:
    """Chunks overlap and documents are copied, so a sentence often stands in several hits."""
    holders: dict[str, int] = {}

    def repeated(sentence: Sentence) -> bool:
        rank, position = sentence
        text = passages[rank][position].strip()
        return holders.setdefault(text, rank) != rank and len(text.encode(errors="replace")) >= SHORTEST_REPEAT

    return sorted(sentences, key=repeated)
