"""The one place where a request ends: its quota is settled, the metrics move, and its log line is written."""

import asyncio
from time import perf_counter, time
from typing import Any

from gateway.proxy.accounts.entry import CLIENT_LEFT, Entry
from gateway.proxy.accounts.log import Log
from gateway.proxy.accounts.metrics import Metrics
from gateway.proxy.accounts.quota import Quotas

_BATCH_ENTRIES = 50
_BATCH_SECONDS = 0.05


class Accounts:
    """Only the quota is settled at once. The rest waits for a batch, where it takes less CPU and delays no answer."""

    def __init__(self, quotas: Quotas, metrics: Metrics, log: Log) -> None:
        self._quotas = quotas
        self._metrics = metrics
        self._log = log
        self._ended: list[tuple[Entry, float]] = []

    def settle(self, entry: Entry) -> None:
        if entry.reservation:
            self._quotas.settle(entry.reservation, _spent(entry, entry.reservation.tokens))
        if not self._ended:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush)
        self._ended.append((entry, perf_counter()))
        if len(self._ended) >= _BATCH_ENTRIES:
            self.flush()

    def flush(self) -> None:
        batch, self._ended = self._ended, []
        clock = time() - perf_counter()
        for entry, ended in batch:
            self._metrics.count(entry)
            self._log.write(_log_line(entry, ended), clock + ended)


def _spent(entry: Entry, reserved: int) -> int:
    """In doubt the reservation stands: the provider may have worked for a client that left or timed out."""
    failed = entry.status >= 300 and entry.status != CLIENT_LEFT and entry.error != "upstream_silent"
    if failed or not entry.forwarded:
        return 0
    if not (relay := entry.relay) or not relay.usage_reader:
        return reserved
    usage = relay.usage_reader.finish()
    reported = usage.prompt + usage.completion
    # A stream that was cut short may have reported only its beginning. But SDKs also hang up at the last event.
    final = relay.complete or relay.usage_reader.final
    return reported if usage.prompt and final else max(reserved, reported)


def _log_line(entry: Entry, ended: float) -> dict[str, Any]:
    line: dict[str, Any] = {
        "event": "request",
        "id": entry.id,
        "tenant": entry.tenant_name,
        "api": entry.api_name,
        "outcome": entry.outcome,
        "code": entry.status,
    }
    if figures := entry.figures:
        line["tokens_before"], line["tokens_after"] = figures.tokens.before, figures.tokens.after
        if figures.reasons:
            line["limits"] = sorted(figures.reasons)
    relay = entry.relay
    if relay and relay.usage_reader and ((usage := relay.usage_reader.finish()).prompt or usage.completion):
        line["billed_prompt"], line["billed_completion"] = usage.prompt, usage.completion
    if entry.error or (relay and relay.response is not None and not relay.complete):
        line["error"] = entry.error or "client_left"
    if entry.answer and (request_id := entry.answer.request_id):
        line["upstream_request_id"] = ascii(request_id[:100])[1:-1]
    line["ms"] = round((ended - entry.began) * 1000, 1)
    return line
