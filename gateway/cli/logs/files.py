"""Splits a log into records. Of a file with one record a line, only one line is in memory at a time."""

import codecs
import gzip
import io
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal, NamedTuple

lazy from tqdm import tqdm

from gateway import wire
from gateway.cli.inputs import opened
from gateway.errors import ConfigError

_GZIP = b"\x1f\x8b"
# The first line of an array, or of an indented object.
_DOCUMENT = re.compile(rb'\[\s*($|[{\]])|\{(\s*"\w+"\s*:\s*[\[{])?$')
# Where an array, a HAR file, a page of Langfuse's or Helicone's API and Anthropic's batch have their records.
_LIST_PLACES = ((), ("log", "entries"), ("data",), ("requests",))
_LIST_OF_RECORDS = re.compile(rb'\{\s*"(log|data|requests)"\s*:\s*[\[{]')
_ENDS_IN_CR = re.compile(rb"\}[ \t]*+\r\s*+\{")
_CSV_HEADER = re.compile(rb'("?\w[\w .]*"?[,;\t]){2}')
_SKIPPED_BYTES = 2**20  # at a time, of a line that is too long


class Position(NamedTuple):
    unit: Literal["line", "entry"]
    number: int

    def __str__(self) -> str:
        return f"{self.unit} {self.number}"


type Record = tuple[Position, bytes | None]  # None for one that is too long


def records_of(name: str, max_bytes: int) -> Iterator[Record]:
    """On a terminal it shows its progress. Raises ConfigError."""
    with opened(name) as file:
        size = os.fstat(file.fileno()).st_size if file.seekable() else None
        packed = name.lower().endswith(".gz") or (isinstance(file, io.BufferedReader) and file.peek(2)[:2] == _GZIP)
        records = _records(gzip.GzipFile(fileobj=file) if packed else file, name, max_bytes)
        if not sys.stderr.isatty():
            yield from records
            return
        with tqdm(total=size, unit="B" if size else " lines", unit_scale=True, leave=False) as progress:
            for record in records:
                yield record
                progress.update(file.tell() - progress.n if size else 1)


def _records(file: BinaryIO | gzip.GzipFile, name: str, max_bytes: int) -> Iterator[Record]:
    begun = False
    for number, line in enumerate(iter(lambda: file.readline(max_bytes + 1), b""), 1):
        if not (text := line.removeprefix(codecs.BOM_UTF8).strip()):
            continue
        too_long = len(line) > max_bytes and not line.endswith(b"\n")
        if not begun:
            begun = True
            if _DOCUMENT.match(text) or (too_long and _LIST_OF_RECORDS.match(text)):
                yield from _numbered(_entries(line.removeprefix(codecs.BOM_UTF8) + file.read(), name), max_bytes)
                return
            _refuse_other_formats(text, name)
        while too_long and line and not line.endswith(b"\n"):
            line = file.readline(_SKIPPED_BYTES)
        if too_long:
            yield Position("line", number), None
        elif (
            _LIST_OF_RECORDS.match(text)
            and (listed := _listed_in(wire.parsed(text.decode(errors="replace")))) is not None
        ):
            yield from _numbered(listed, max_bytes)
        else:
            yield Position("line", number), text


def _entries(document: bytes, name: str) -> list[Any]:
    try:
        whole = wire.read(document)
    except ValueError as error:
        advice = "; put each request on a line, as `jq -c .` does" * ("trailing characters" in str(error))
        raise ConfigError(f"{name} is not valid JSON in UTF-8: {error}{advice}") from None
    return [whole] if (listed := _listed_in(whole)) is None else listed


def _listed_in(value: Any) -> list[Any] | None:
    return next((found for keys in _LIST_PLACES if isinstance(found := wire.dig(value, *keys), list)), None)


def _numbered(entries: list[Any], max_bytes: int) -> Iterator[Record]:
    for number, record in enumerate(map(wire.write, entries), 1):
        yield Position("entry", number), record if len(record) <= max_bytes else None


def _refuse_other_formats(first_line: bytes, name: str) -> None:
    if first_line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ConfigError(f"{name} is UTF-16; save it as UTF-8")
    if _ENDS_IN_CR.search(first_line):
        raise ConfigError(f"the lines of {name} end in CR alone; end them in LF, as `tr '\\r' '\\n'` does")
    if _CSV_HEADER.match(first_line):
        raise ConfigError(f"{name} is CSV; export the log as JSONL or JSON")
