"""The one place that settles the quota, moves the metrics and writes the log line."""

import asyncio
from time import perf_counter, time
from typing import Any

from gateway.proxy.accounts.entry import CLIENT_LEFT, Call
from gateway.proxy.accounts.log import Log
from gateway.proxy.accounts.metrics import Metrics
from gateway.proxy.accounts.quota import Quotas
from gateway.proxy.prepare import Summary
from gateway.proxy.upstream.usage import NOT_REPORTED, Billed

UNKNOWN_TENANT = "unknown"
_BATCH_CALLS = 50
_BATCH_SECONDS = 0.05


class Accounts:
    """Only the quota is settled at once. The rest waits for a batch, where it takes less CPU and delays no answer."""

    def __init__(self, quotas: Quotas, metrics: Metrics, log: Log) -> None:
        self._quotas = quotas
        self._metrics = metrics
        self._log = log
        self._closed: list[tuple[Call, float]] = []

    def close(self, call: Call) -> None:
        if call.reservation:
            self._quotas.settle(call.reservation, _spent(call, call.reservation.tokens))
        if not self._closed:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush)
        self._closed.append((call, perf_counter()))
        if len(self._closed) >= _BATCH_CALLS:
            self.flush()

    def flush(self) -> None:
        closed, self._closed = self._closed, []
        clock = time() - perf_counter()
        for call, ended in closed:
            tenant = call.tenant.name if call.tenant else UNKNOWN_TENANT
            api = call.dialect.name if call.dialect else "other"
            self._count(call, tenant, api)
            self._log.write(_line(call, tenant, api, ended), clock + ended)

    def _count(self, call: Call, tenant: str, api: str) -> None:
        metrics, summary = self._metrics, call.summary
        metrics.requests(tenant, api, call.outcome, call.status).inc()
        if summary:
            metrics.fit_seconds(api).observe(summary.seconds)
            if call.forwarded:
                self._count_fit(tenant, summary)
        if call.first_byte_seconds is not None and call.tenant:
            metrics.first_byte_seconds(call.tenant.upstream.name).observe(call.first_byte_seconds)
        if call.usage:
            billed = call.usage.billed
            metrics.replies_capped(tenant).inc(billed.capped)
            metrics.upstream_tokens(tenant, "prompt").inc(billed.prompt)
            metrics.upstream_tokens(tenant, "cached").inc(billed.cached)
            metrics.upstream_tokens(tenant, "completion").inc(billed.completion)
            if billed.prompt and summary and summary.forwarded:
                metrics.count_ratio(summary.tokenizer).observe(billed.prompt / summary.forwarded)

    def _count_fit(self, tenant: str, summary: Summary) -> None:
        metrics = self._metrics
        metrics.prompt_tokens(tenant, "received").inc(summary.tokens.before)
        metrics.prompt_tokens(tenant, "forwarded").inc(summary.forwarded)
        if summary.outcome == "shadow":
            metrics.shadow_tokens(tenant).inc(max(summary.tokens.before - summary.tokens.after, 0))
        for (kind, action), count in summary.tally.items():
            metrics.items(tenant, kind, action).inc(count)
        for key in summary.reasons:
            metrics.limits(tenant, key).inc()


def _line(call: Call, tenant: str, api: str, ended: float) -> dict[str, Any]:
    line: dict[str, Any] = {
        "event": "request",
        "tenant": tenant,
        "api": api,
        "outcome": call.outcome,
        "code": call.status,
    }
    if summary := call.summary:
        line["tokens_before"], line["tokens_after"] = summary.tokens.before, summary.tokens.after
        if summary.reasons:
            line["limits"] = sorted(summary.reasons)
    if (billed := _billed(call)).prompt or billed.completion:
        line["billed_prompt"], line["billed_completion"] = billed.prompt, billed.completion
    if call.error or (call.response is not None and not call.complete):
        line["error"] = call.error or "client_left"
    if call.upstream_request_id:
        line["upstream_request_id"] = ascii(call.upstream_request_id[:100])[1:-1]
    line["ms"] = round((ended - call.began) * 1000, 1)
    return line


def _billed(call: Call) -> Billed:
    return call.usage.billed if call.usage else NOT_REPORTED


def _spent(call: Call, reserved: int) -> int:
    """In doubt the reservation stands: the provider may have worked for a client that left or timed out."""
    refused = call.status >= 300 and call.status != CLIENT_LEFT and call.error != "upstream_silent"
    if refused or not call.forwarded:
        return 0
    billed = _billed(call)
    reported = billed.prompt + billed.completion
    # A stream that was cut short may have reported only its beginning. But SDKs also hang up at the last event.
    final = call.complete or (call.usage is not None and call.usage.final)
    return reported if billed.prompt and final else max(reserved, reported)
