"""Draws a conversation for `gateway explain --diff`. Every line of a user's text begins with a sign of ours."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from gateway.cli import printable
from gateway.cli.terminal import coloured, wrapped
from gateway.explaining.conversation import Fold, Piece
from gateway.explaining.marks import Stretch, StretchKind

_SIGNS: dict[StretchKind, str] = {"kept": "|", "lost": "-", "added": "+"}
_LEGEND = "| kept   - lost   + a note that the gateway adds"
_INDENT = "  "


def diff_lines(messages: Sequence[Piece | Fold], width: int, colour: bool) -> Iterator[str]:
    for style, line in [("plain", ""), ("faint", _LEGEND), *_rows(messages, "", width)]:
        yield coloured(line, style) if colour else line


def _rows(rows: Sequence[Piece | Fold], indent: str, width: int) -> Iterator[tuple[str, str]]:
    for row in rows:
        if not indent:
            yield "plain", ""
        if isinstance(row, Fold):
            yield "faint", f"{indent}[{printable(row.title)}; --full shows them]"
            continue
        yield "heading", indent + printable(_heading(row))
        yield from _text(row.text, indent + _INDENT, width)
        yield from _rows(row.pieces, indent + _INDENT, width)


def _heading(piece: Piece) -> str:
    kind = piece.kind
    if piece.speaker:
        kind = piece.speaker if kind == "text" else kind if piece.speaker == "tool" else f"{piece.speaker}, {kind}"
    names = [piece.index, kind, piece.name, piece.source and f"from {piece.source}"]
    about = [*piece.tags, *([] if piece.score is None else [f"score {piece.score:g}"])]
    title = " ".join(str(name) for name in names if name is not None) + f" ({', '.join(about)})" * bool(about)
    facts: list[str] = [piece.action]
    if piece.tokens is not None:
        facts.append(f"{piece.kept_tokens:,} of " * (piece.action != "kept") + f"{piece.tokens:,} tokens")
    actions = [f"raise {', '.join(piece.keys)}"] * bool(piece.keys) + [f"repair {name}" for name in piece.repairs]
    return "; ".join([f"{title}: {', '.join(facts)}", *actions])


def _text(stretches: Sequence[Stretch], indent: str, width: int) -> Iterator[tuple[str, str]]:
    for mark, run in groupby(stretches, lambda stretch: stretch.mark):
        opening = f"{indent}{_SIGNS[mark]} "
        for stretch in run:
            if stretch.folded:
                yield "faint", f"{opening}[{len(stretch.text):,} more characters]"
            elif text := stretch.text.strip("\r\n"):
                for line in text.replace("\r\n", "\n").split("\n"):
                    yield from [(mark, (opening + each).rstrip()) for each in wrapped(line, width - len(opening))]
