"""Orders the sentences of ranked hits by how likely each is to hold the answer."""

import heapq
import re
from collections.abc import Sequence
from itertools import chain

from gateway.allocate.relevance.terms import matches, rarities, terms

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
Place = tuple[int, int]  # the rank of a hit, and the position of a sentence in it


def best_first(passages: Passages, question: str) -> list[Place]:
    """Every sentence, or none if the passages share no term with the question."""
    asked = terms(question)
    shared = [[terms(part) & asked for part in parts] for parts in passages]
    if not any(map(any, shared)):
        return []
    titles = [terms(parts[0][:TITLE_LENGTH]) if parts else set() for parts in passages]
    by_hit = _hit_scores([set[str]().union(*found) for found in shared], titles)
    places = [(rank, position) for rank, parts in enumerate(passages) for position in range(len(parts))]
    by_sentence = _sentence_scores(places, list(chain.from_iterable(shared)))
    scores = {place: by_hit[place[0]] + score for place, score in zip(places, by_sentence, strict=True)}

    if _ASKS_FOR_NUMBER.search(question):
        given = set(_DIGITS.findall(question))
        for rank, position in places:
            if not given.issuperset(_DIGITS.findall(passages[rank][position])):
                scores[rank, position] += NUMBER
    leads = heapq.nlargest(LEADS, places, key=scores.__getitem__)
    hops = _hops([(rank, terms(passages[rank][position]) - asked) for rank, position in leads], titles)
    places.sort(key=lambda place: scores[place] + HOP * hops[place[0]], reverse=True)
    return _repeats_last(places, passages)


def _hit_scores(shared: list[set[str]], titles: list[set[str]]) -> list[float]:
    weights = rarities(shared)
    whole = matches(shared, weights)
    title = matches(list(map(set.intersection, shared, titles)), weights)
    return [RANK * (rank + 1) ** -0.5 + HIT * whole[rank] + TITLE * title[rank] for rank in range(len(shared))]


def _sentence_scores(places: list[Place], shared: list[set[str]]) -> list[float]:
    own = dict(zip(places, matches(shared, rarities(shared)), strict=True))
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


def _repeats_last(places: list[Place], passages: Passages) -> list[Place]:
    """Chunks overlap and documents are copied, so a sentence often stands in several hits."""
    holders: dict[str, int] = {}

    def repeated(place: Place) -> bool:
        rank, position = place
        text = passages[rank][position].strip()
        return holders.setdefault(text, rank) != rank and len(text.encode(errors="replace")) >= SHORTEST_REPEAT

    return sorted(places, key=repeated)
