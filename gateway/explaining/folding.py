"""Folds away the middle of what is long and all alike, so that the places where a fate changes stay in view."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from gateway.explaining.conversation import Fold, Piece
from gateway.explaining.marks import Stretch

_LONGEST_RUN = 10  # pieces with one fate
_LONGEST_DROPPED_RUN = 6  # messages
_RUN_ENDS = 2
_MOST_ROWS = 120
_FIRST_ROWS = 20  # of those; the rest are the newest
# The characters that are shown at the start and at the end of a stretch.
_ENDS = (170, 70)
_WIDE_ENDS = (600, 300)
_NEAR = 35  # characters that a fold may move, to begin or end with a line or a word


def folded(pieces: Sequence[Piece]) -> list[Piece | Fold]:
    """Nothing is left out: each fold holds what it hides."""
    pieces = [_folded_inside(piece) for piece in pieces]
    rows: list[Piece | Fold] = []
    for _, alike in groupby(zip(pieces, _fates(pieces), strict=True), lambda each: each[1]):
        run = [piece for piece, _ in alike]
        if len(run) > (_LONGEST_DROPPED_RUN if run[0].speaker and run[0].action == "dropped" else _LONGEST_RUN):
            rows += [*run[:_RUN_ENDS], _fold(run[_RUN_ENDS:-_RUN_ENDS]), *run[-_RUN_ENDS:]]
        else:
            rows += run
    if len(rows) > _MOST_ROWS + _LONGEST_RUN:
        middle = slice(_FIRST_ROWS, _FIRST_ROWS - _MOST_ROWS)
        hidden = [each for row in rows[middle] for each in (row.pieces if isinstance(row, Fold) else [row])]
        rows[middle] = [_fold(hidden)]
    return rows


def _fates(pieces: Sequence[Piece]) -> list[tuple[str, bool]]:
    """In a loop, kept calls alternate with cleared results, so a call counts as the result after it does."""
    fates = [(piece.action, "pinned" in piece.tags) for piece in pieces]
    for at in reversed(range(len(pieces) - 1)):
        if pieces[at].action == "kept" and (pieces[at].speaker, pieces[at + 1].speaker) == ("assistant", "tool"):
            fates[at] = fates[at + 1]
    return [*fates]


def _fold(pieces: list[Piece]) -> Fold:
    first, last = pieces[0], pieces[-1]
    kinds = {piece.kind for piece in pieces}
    if first.index is not None and last.index is not None:
        things = f"messages, {first.index} to {last.index}"
    else:
        things = f"{first.kind}s" if len(kinds) == 1 else "pieces"
    actions = Counter(piece.action for piece in pieces)
    fates = f"all {first.action}" if len(actions) == 1 else ", ".join(f"{n:,} {fate}" for fate, n in actions.items())
    return Fold(f"{len(pieces):,} more {things}: {fates}", pieces)


def _folded_inside(piece: Piece) -> Piece:
    inner = folded([each for each in piece.pieces if isinstance(each, Piece)]) if piece.pieces else []
    # The words that a cut lost are what the reader came for.
    is_cut = piece.action == "cut"
    text = [
        each
        for stretch in piece.text
        for each in _with_ends(stretch, *(_WIDE_ENDS if is_cut and stretch.mark == "lost" else _ENDS))
    ]
    return replace(piece, text=text, pieces=inner)


def _with_ends(stretch: Stretch, first: int, last: int) -> Iterator[Stretch]:
    text = stretch.text
    if len(text) <= (first + last) * 3 // 2:
        yield stretch
        return
    start, end = _at_space(text, first), _at_space(text, len(text) - last)
    yield Stretch(stretch.mark, text[:start])
    yield Stretch(stretch.mark, text[start:end], folded=True)
    yield Stretch(stretch.mark, text[end:])


def _at_space(text: str, at: int) -> int:
    return text.find("\n", at - _NEAR, at + _NEAR) + 1 or text.find(" ", at, at + _NEAR) + 1 or at
