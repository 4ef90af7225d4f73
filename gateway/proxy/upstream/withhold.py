"""Keeps from a client the usage event that only the gateway asked for. Some fail on it, as it has no choices."""

from gateway.apis.base.api import Api
from gateway.proxy.upstream.events import EVENT_END, value_of

_MAX_HELD_BYTES = 2**16  # far more than a usage event


class UsageFilter:
    """Only the beginning of an event ever waits, and a client could not use that before its end anyway."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._sign = api.only_usage_sign
        self._held = b""

    def passed(self, chunk: bytes) -> bytes:
        if not self._held and chunk.endswith(b"\n\n") and chunk.find(self._sign) < 0:
            return chunk
        data, start, passed = self._held + chunk, 0, []
        for end in EVENT_END.finditer(data, max(len(self._held) - 2, 0)):
            event = data[start : end.end()]
            if not self._is_only_usage(event):
                passed.append(event)
            elif end.end() == len(data) and event.endswith(b"\r"):
                break  # its LF may follow
            else:
                passed.append(_end_of_the_last(event))
            start = end.end()
        self._held = data[start:]
        if len(self._held) > _MAX_HELD_BYTES or self._is_whole_without_a_blank_line(self._held):
            passed.append(self._held)
            self._held = b""
        return b"".join(passed)

    def rest(self) -> bytes:
        """What is still held, once the answer has ended."""
        return _end_of_the_last(self._held) if self._is_only_usage(self._held) else self._held

    def _is_only_usage(self, event: bytes) -> bool:
        value = self._sign in event and value_of(event, self._api.event_prefix)
        return isinstance(value, dict) and self._api.is_only_usage(value)

    def _is_whole_without_a_blank_line(self, held: bytes) -> bool:
        """Some servers end an event or a comment with a single line end."""
        if not held.endswith((b"\n", b"\r")) or self._is_only_usage(held):
            return False
        last, prefix = held.splitlines()[-1], self._api.event_prefix
        return not held.strip() or (held.startswith(b":") and prefix not in held) or bool(value_of(last, prefix))


def _end_of_the_last(event: bytes) -> bytes:
    """Line ends before an event belong to the one before it."""
    return event[: len(event) - len(event.lstrip(b"\r\n"))]
