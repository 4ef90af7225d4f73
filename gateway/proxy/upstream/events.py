"""Finds events in a stream's bytes. A line ends in LF, CR or both, and a blank line ends an event."""

import re

from gateway import wire

# However lines end, a blank one makes one of three pairs.
EVENT_END = re.compile(rb"\n\n|[\n\r]\r\n?")


def end_of_events(data: bytearray) -> int:
    """Where the last whole event ends, or without blank lines the last line."""
    last = max([data.rfind(pair) for pair in ((b"\n\n", b"\n\r", b"\r\r") if b"\r" in data else (b"\n\n",))])
    return last + 2 if last >= 0 else data.rfind(b"\n") + 1


def value_around(data: bytes, position: int, prefix: bytes) -> object:
    """The JSON of the line at this position, or else of its event. Lines must end in LF."""
    for border in (b"\n", b"\n\n"):
        end = data.find(border, position)
        around = data[data.rfind(border, 0, position) + 1 : end if end >= 0 else None]
        if (value := value_of(around, prefix)) is not None:
            return value
    return None


def value_of(event: bytes, prefix: bytes) -> object:
    """The JSON in those of the event's lines that begin with `prefix`, or None."""
    return wire.parsed(b"\n".join([line[len(prefix) :] for line in event.splitlines() if line.startswith(prefix)]))


def last_members(end: bytes) -> object:
    """The members that are whole in the end of a JSON object, as an object."""
    candidates = (b"{" + end[comma.end() :] for comma in re.finditer(rb',(?=\s*")', end))
    return next(filter(None, map(wire.parsed, candidates)), None)
