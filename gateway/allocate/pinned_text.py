"""Cuts text that is pinned, where the only other way is to refuse the request."""

from collections.abc import Sequence

from gateway.allocate.limits import Limits
from gateway.allocate.relevance.excerpt import Excerpts
from gateway.layouts import Span
from gateway.prompt.arrange import Prompt
from gateway.prompt.hits import TextHit
from gateway.prompt.parts import Change, Form, Prose, even_share, first_fitting, from_both_ends
from gateway.prompt.turns import RESULT, USER, Pin, Turn

_STUB = 80  # tokens, for both ends and the note between them
_REST_SHARE = 4  # text that has to be cut anyway leaves a quarter of the room to the rest of the prompt
_SUMMARY_SHARE = 2  # a summary gives way to an uncut question only down to half of the room
_MOST_TEXTS_BESIDE = 4  # that are searched for what is asked


class PinnedText:
    """The summary, and with `of_user` all that is pinned in the user's role. Never system text."""

    def __init__(self, prompt: Prompt, limits: Limits, of_user: bool) -> None:
        already_cut = {turn.id for _, forms in prompt.cuts for turn, _ in forms}
        self._turns = [
            turn
            for turn in prompt.pinned_turns()[len(prompt.system) :]
            if (turn.pin is Pin.SUMMARY or (of_user and turn.role in (USER, RESULT))) and turn.id not in already_cut
        ]
        self._pieces = [[piece for prose in turn.prose for piece in _pieces(prose, turn)] for turn in self._turns]
        self._sizes = [sum([piece.tokens for piece in pieces]) for pieces in self._pieces]
        self._room = limits.prompt - prompt.system_tokens
        least = 2 * _STUB if of_user else max(self._room // _SUMMARY_SHARE, 2 * _STUB)
        self._stubs = [min(size, least) for size in self._sizes]
        self._demand = min(prompt.history_tokens(), limits.history) + min(prompt.context_tokens(), limits.context)
        self.most_saved = sum(self._sizes) - sum(self._stubs)

    def cut(self, excess: int, guessed: int, with_matches: bool) -> list[tuple[Turn, Form]]:
        """The forms that save at least `excess` tokens, from the longest texts. Media may yet take `guessed` more."""
        most = sum(self._sizes) - excess
        # The share of the room does not depend on what follows, so the next requests get the same cut.
        tokens = min(most, max(most - self._demand - guessed, self._room - self._room // _REST_SHARE))
        beyond_stubs = [size - stub for size, stub in zip(self._sizes, self._stubs, strict=True)]
        share = even_share(beyond_stubs, max(tokens - sum(self._stubs), 0))
        shares = [
            (turn, piece, its_tokens)
            for turn, pieces, stub in zip(self._turns, self._pieces, self._stubs, strict=True)
            for piece, its_tokens in zip(pieces, _shares(pieces, stub + share), strict=True)
        ]
        whole = [_text(piece) for _, piece, its_tokens in shares if its_tokens >= piece.tokens][-_MOST_TEXTS_BESIDE:]
        return [
            (turn, form)
            for turn, piece, its_tokens in shares
            if its_tokens < piece.tokens
            and (form := _cut(piece, its_tokens, whole if with_matches and turn.pin is not Pin.SUMMARY else None))
        ]


def _pieces(prose: Prose, turn: Turn) -> Sequence[Prose | TextHit]:
    """A string, or the long stretches between its hits. Those are spliced as hits are, so that both can change."""
    spans = [hit.span for hit in turn.hits if isinstance(hit, TextHit) and hit.within is prose]
    if not spans:
        return [prose]
    pieces = []
    for start, end in zip([0, *[s.end for s in spans]], [*[s.start for s in spans], len(prose.whole)], strict=True):
        if end - start > _STUB and (tokens := prose.counter.count(prose.whole[start:end])) > _STUB:
            span = Span(start, end, start, end)
            pieces.append(TextHit((*prose.id, start), tokens, prose.counter, None, None, True, False, prose, span))
    return pieces


def _text(piece: Prose | TextHit) -> str:
    return piece.text if isinstance(piece, Prose) else piece.passage()


def _shares(pieces: Sequence[Prose | TextHit], room: int) -> list[int]:
    """The tokens that each may take. Where not even stubs of all fit, the middle ones get none."""
    sizes: dict[int, int] = {}
    left = room
    for number in from_both_ends(len(pieces)):
        if (left := left - min(pieces[number].tokens, _STUB)) < 0:
            break
        sizes[number] = pieces[number].tokens
    share = even_share(list(sizes.values()), room)
    return [share if number in sizes else 0 for number in range(len(pieces))]


def _cut(piece: Prose | TextHit, room: int, asked_beside: Sequence[str] | None) -> Form | None:
    if not room:
        return piece.removed()
    excerpts = Excerpts(_text(piece), piece.tokens, piece.counter, asked_beside)

    def attempt(tokens: int) -> Form:
        text = excerpts.within(tokens)
        return Form(piece, piece.counter.count(text), (Change(piece, text),))

    return first_fitting(room, room, attempt, 1)
