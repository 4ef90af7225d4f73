"""The one place where a request ends: its tenant is charged, the metrics move, and its log line is written."""

import asyncio
from time import perf_counter, time
from typing import Any

from gateway.proxy.accounts.books import Books
from gateway.proxy.accounts.charge import Charge, charge_for
from gateway.proxy.accounts.entry import Entry
from gateway.proxy.accounts.ledger.base import Sums
from gateway.proxy.accounts.log import Log
from gateway.proxy.accounts.metrics import Metrics
from gateway.proxy.accounts.periods import NANO

_BATCH_ENTRIES = 50
_BATCH_SECONDS = 0.05


class Settlement:
    """Only the account is charged at once. The rest waits for a batch, where it takes less CPU and delays no answer."""

    def __init__(self, books: Books, metrics: Metrics, log: Log) -> None:
        self._books = books
        self._metrics = metrics
        self._log = log
        self._ended: list[tuple[Entry, Charge | None, float]] = []

    def settle(self, entry: Entry) -> None:
        if entry.reservation:
            entry.reservation.release()
        charge = charge_for(entry)
        if entry.reservation or (charge and self._books.ledger):
            self._book(entry, charge)
        if not self._ended:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush)
        self._ended.append((entry, charge, perf_counter()))
        if len(self._ended) >= _BATCH_ENTRIES:
            self.flush()

    def flush(self) -> None:
        batch, self._ended = self._ended, []
        clock = time() - perf_counter()
        for entry, charge, ended in batch:
            self._metrics.count(entry, charge)
            self._log.write(_log_line(entry, charge, ended), clock + ended)

    def _book(self, entry: Entry, charge: Charge | None) -> None:
        reservation, account = entry.reservation, self._books.account(entry.tenant_name)
        if charge:
            usage, nanos = charge.usage, round(charge.usd * NANO)
            sums = Sums(1, usage.prompt, usage.cached, usage.completion, nanos, int(charge.estimated))
            account.charge(reservation.moment if reservation else account.now(None), charge.price.label, sums)
        self._books.note(account, urgent=reservation is not None)


def _log_line(entry: Entry, charge: Charge | None, ended: float) -> dict[str, Any]:
    line: dict[str, Any] = {
        "event": "request",
        "id": entry.id,
        "tenant": entry.tenant_name,
        "api": entry.api_name,
        "outcome": entry.outcome,
        "code": entry.status,
    }
    if entry.client_request_id:
        line["client_request_id"] = _shortened(entry.client_request_id)
    if figures := entry.figures:
        if figures.order.model:
            line["model"] = _shortened(figures.order.model)
        line["tokens_before"], line["tokens_after"] = figures.tokens.before, figures.tokens.after
        if figures.budget.mode != "off":
            line["hits"], line["turns"] = figures.fates("hit"), figures.fates("turn")
        if figures.shadow_outcome:
            line["shadow"] = figures.shadow_outcome
        if figures.reasons:
            line["limits"] = sorted(figures.reasons)
    relay = entry.relay
    if relay and relay.usage_reader and ((usage := relay.usage_reader.finish()).prompt or usage.completion):
        line["billed_prompt"], line["billed_completion"] = usage.prompt, usage.completion
        if entry.was_truncated:
            line["upstream_truncated"] = True
    if charge and charge.price.is_known:
        line["usd"] = round(charge.usd, 9)
    if charge and charge.estimated:
        line["estimated"] = True
    if entry.error or (relay and relay.response is not None and not relay.complete):
        line["error"] = entry.error or "client_left"
    if entry.answer and (request_id := entry.answer.request_id):
        line["upstream_request_id"] = _shortened(request_id)
    line["ms"] = round((ended - entry.began) * 1000, 1)
    return line


def _shortened(text: str) -> str:
    """Of what a client or an upstream wrote, which may be long or may not even be Unicode."""
    return ascii(text[:100])[1:-1][:100]
