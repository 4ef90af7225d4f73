"""Finds events in a stream's bytes. A line ends in LF, CR or both, and a blank line ends an event."""

import re

from gateway import wire

EVENT_ENDS = (b"\n\n", b"\n\r", b"\r\r")  # however lines end, a blank one makes one of these pairs
EVENT_END = re.compile(rb"\n\n|[\n\r]\r\n?")


def after_last(marks: tuple[bytes, ...], data: bytes | bytearray) -> int:
    """The position after the last of any of these, or 0."""
    return max([found + len(mark) for mark in marks if (found := data.rfind(mark)) >= 0], default=0)


def value_of(event: bytes, prefix: bytes) -> object:
    """The JSON in those of the event's lines that begin with `prefix`, or None."""
    return json_in(b"\n".join([line[len(prefix) :] for line in event.splitlines() if line.startswith(prefix)]))


def json_in(data: bytes) -> object:
    try:
        return wire.read(data)
    except ValueError:
        return None
