"""Tables, bars and JSON for standard output. Drawn in ASCII, which every terminal and log shows alike."""

import os
import shutil
import sys
import unicodedata
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, pairwise, takewhile

from gateway import wire
from gateway.cli import printable
from gateway.fitting.report import Shares

LEGEND = "# pinned   = context   ~ history   . free"
_BAR_WIDTH = 48
_TEXT_WIDTH = 100
_NARROWEST = 20
# Ordinary in prose, though in a name they are worth showing.
_SPACES = "\xa0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_JOINERS = "\u200c\u200d"
_STYLES = {"heading": 1, "faint": 2, "lost": 31, "added": 32}


def print_json(value: wire.Json | list[wire.Json]) -> None:
    sys.stdout.buffer.write(wire.write(value) + b"\n")


def table(rows: Sequence[Sequence[str]], numeric: Container[int] = ()) -> str:
    """The columns in `numeric` are set flush right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - _width(cell))
        return gap + cell if column in numeric else cell + gap

    return "\n".join("  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in rows)


def bar(shares: Shares, limit: int | None, full: int) -> str:
    """`full` tokens take the whole width. What is left of `limit` is drawn as free."""
    sizes = [shares.pinned, shares.context, shares.history]
    sizes.append(max((limit or 0) - sum(sizes), 0))
    edges = [round(edge * _BAR_WIDTH / max(full, 1)) for edge in accumulate(sizes, initial=0)]
    # A share that is there at all gets a mark.
    lengths = [max(end - start, size > 0) for size, (start, end) in zip(sizes, pairwise(edges), strict=True)]
    return "".join(mark * length for mark, length in zip("#=~.", lengths, strict=True))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun.replace('_', ' ')}{'s' * (number != 1)}"


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def told_apart(names: Sequence[str], length: int) -> list[str]:
    """Shortens the long ones. Those that would then read the same show where they differ, or else stay whole."""
    labels = {name: shortened(name, length) for name in names}
    for group in _confused(labels):
        shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*group, strict=False))))
        start = max(min(shared - length // 3, max(map(len, group)) - length + 3), 0)
        labels |= {name: shortened(f"...{name[start:]}", length) for name in group}
    labels |= {name: name for group in _confused(labels) for name in group}
    return [labels[name] for name in names]


def _confused(labels: dict[str, str]) -> list[list[str]]:
    names: dict[str, list[str]] = {}
    for name, label in labels.items():
        names.setdefault(label, []).append(name)
    return [group for group in names.values() if len(group) > 1]


def text_width() -> int:
    return min(shutil.get_terminal_size().columns, _TEXT_WIDTH) if sys.stdout.isatty() else _TEXT_WIDTH


def wrapped(line: str, width: int) -> Iterator[str]:
    """A user's line, made printable. It breaks at a space where there is one, and counts wide characters twice."""
    line, width, start = printable(line.expandtabs(4), _SPACES + _JOINERS), max(width, _NARROWEST), 0
    while True:
        end = start + width
        while (excess := _width(line[start:end]) - width) > 0:
            end = min(end, len(line)) - (excess + 1) // 2
        if end >= len(line):
            break
        end = line.rfind(" ", start + width // 4, end) + 1 or end
        yield line[start:end]
        start = end
    yield line[start:]


def has_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def coloured(line: str, style: str) -> str:
    return f"\x1b[{_STYLES[style]}m{line}\x1b[0m" if style in _STYLES else line


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text if character not in _JOINERS
    )
