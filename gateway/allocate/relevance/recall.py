"""`history_selection: relevance`: gives part of the room to older exchanges that match the question."""

from collections.abc import Sequence

from msgspec import Struct

from gateway.allocate.relevance.terms import Asked, matches, rarities
from gateway.prompt.turns import USER, Turn

RECENT_SHARE = 1 / 3  # of both limits, before any exchange is recalled
NEARBY = {-2: 0.2, -1: 0.3, 0: 1, 1: 0.3, 2: 0.2}  # a topic lasts for several exchanges, and a chance match does not
WEAKEST = 0.25  # of the best score; a weaker match is worth less than the recent exchange that it would displace


class Candidate(Struct, frozen=True):
    """An exchange."""

    turns: list[Turn]
    cleared_tokens: int
    spoken_turns: int


def recall(history: Sequence[Candidate], question: str, room: int, most_turns: int) -> list[int]:
    """The positions of the exchanges to keep, in order. The newest always stays."""
    kept: set[int] = set()
    tokens = turns = 0

    def take(position: int, share: float = 1) -> bool:
        nonlocal tokens, turns
        if position not in kept:
            exchange = history[position]
            more_tokens, more_turns = tokens + exchange.cleared_tokens, turns + (exchange.spoken_turns or 1)
            if kept and (more_tokens > room * share or more_turns > most_turns * share):
                return False
            kept.add(position)
            tokens, turns = more_tokens, more_turns
        return True

    def extend_recent_run(share: float) -> None:
        position = len(history) - 1
        while position >= 0 and take(position, share):
            position -= 1

    extend_recent_run(RECENT_SHARE)
    for position in _matching(history, question):
        take(position)
    extend_recent_run(1)
    return sorted(kept)


def _matching(history: Sequence[Candidate], question: str) -> list[int]:
    """The exchanges worth recalling: the best first, and of equals the newer."""
    asked = Asked(question)
    shared = [asked.found_in(_said(exchange)) for exchange in history]
    own = dict(enumerate(matches(shared, rarities(shared))))
    scores = {
        position: sum([share * own.get(position + offset, 0) for offset, share in NEARBY.items()])
        for position, exchange in enumerate(history)
        if shared[position] and _stands_alone(exchange)
    }
    least = WEAKEST * max(scores.values(), default=0)
    return sorted([position for position in reversed(scores) if scores[position] >= least], key=lambda at: -scores[at])


def _said(exchange: Candidate) -> str:
    """Its hits and tool results are left out, as they may be cleared."""
    return "\n".join([prose.text for turn in exchange.turns for prose in turn.prose])


def _stands_alone(exchange: Candidate) -> bool:
    """Half an exchange, out of its place, would put two messages of one role side by side."""
    return exchange.turns[0].role is USER and exchange.turns[-1].role is not USER
