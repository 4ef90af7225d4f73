"""Prometheus metrics. Label values come from the config or from fixed sets, never from a request."""

import functools
from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gateway.proxy.accounts.entry import Entry, Figures
from gateway.proxy.accounts.periods import current_limits
from gateway.proxy.accounts.quota import Quotas
from gateway.proxy.tenants.snapshot import Snapshot

_RATIOS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1, 1.01, 1.05, 1.1, 1.25, 1.5, 2)
_FIT_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_UPSTREAM_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    """Each attribute takes the label values and gives that series."""

    def __init__(self, snapshot: Callable[[], Snapshot], quotas: Quotas, in_flight: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Callable[..., Counter]:
            return functools.cache(Counter(f"gateway_{name}", meaning, labels, registry=registry).labels)

        def histogram(name: str, meaning: str, label: str, buckets: Iterable[float]) -> Callable[..., Histogram]:
            metric = Histogram(f"gateway_{name}", meaning, [label], buckets=tuple(buckets), registry=registry)
            return functools.cache(metric.labels)

        self.requests = counter("requests", "Requests on the proxy port.", "tenant", "api", "outcome", "code")
        self.prompt_tokens = counter("prompt_tokens", "Prompt tokens of forwarded requests.", "tenant", "stage")
        self.shadow_tokens = counter("shadow_saved_tokens", "Prompt tokens that shadow mode would have cut.", "tenant")
        self.items = counter("items", "Hits, turns and tool results, by their fate.", "tenant", "kind", "action")
        self.limits = counter("limits_bound", "Requests in which a config key cut something.", "tenant", "key")
        self.upstream_tokens = counter("upstream_tokens", "Tokens as the provider reported them.", "tenant", "type")
        self.replies_capped = counter("replies_capped", "Replies that stopped at the cap.", "tenant")
        self.reloads = counter("config_reloads", "Attempts to reload the config.", "result")
        self.count_ratio = histogram("count_ratio", "Prompt tokens billed for each one counted.", "tokenizer", _RATIOS)
        self.fit_seconds = histogram("fit_seconds", "Time to read, fit and write a request.", "api", _FIT_SECONDS)
        self.first_byte_seconds = histogram(
            "upstream_first_byte_seconds", "Time until the upstream's headers.", "upstream", _UPSTREAM_SECONDS
        )
        self.config_current = Gauge("gateway_config_current", "0 while a changed config is refused.", registry=registry)
        self.config_current.set(1)
        Gauge("gateway_requests_in_flight", "Requests being served.", registry=registry).set_function(in_flight)
        for result in ("success", "failure"):
            self.reloads(result)
        ProcessCollector(registry=registry)
        registry.register(_QuotaCollector(snapshot, quotas))

    def count(self, entry: Entry) -> None:
        """Moves every series that a request bears on."""
        tenant, figures = entry.tenant_name, entry.figures
        self.requests(tenant, entry.api_name, entry.outcome, entry.status).inc()
        if figures:
            self.fit_seconds(entry.api_name).observe(figures.seconds)
            if entry.forwarded:
                self._count_fit(tenant, figures)
        if entry.answer and entry.tenant:
            self.first_byte_seconds(entry.tenant.upstream.name).observe(entry.answer.first_byte_seconds)
        if entry.relay and (reader := entry.relay.usage_reader):
            usage = reader.finish()
            self.replies_capped(tenant).inc(reader.capped)
            self.upstream_tokens(tenant, "prompt").inc(usage.prompt)
            self.upstream_tokens(tenant, "cached").inc(usage.cached)
            self.upstream_tokens(tenant, "completion").inc(usage.completion)
            if usage.prompt and figures and figures.forwarded_tokens:
                self.count_ratio(figures.tokenizer).observe(usage.prompt / figures.forwarded_tokens)

    def _count_fit(self, tenant: str, figures: Figures) -> None:
        self.prompt_tokens(tenant, "received").inc(figures.tokens.before)
        self.prompt_tokens(tenant, "forwarded").inc(figures.forwarded_tokens)
        if figures.outcome == "shadow":
            self.shadow_tokens(tenant).inc(max(figures.tokens.before - figures.tokens.after, 0))
        for (kind, action), count in figures.tally.items():
            self.items(tenant, kind, action).inc(count)
        for key in figures.reasons:
            self.limits(tenant, key).inc()


class _QuotaCollector(Collector):
    def __init__(self, snapshot: Callable[[], Snapshot], quotas: Quotas) -> None:
        self._snapshot = snapshot
        self._quotas = quotas

    def collect(self) -> Iterable[Metric]:
        labels = ("tenant", "period")
        used = GaugeMetricFamily("gateway_quota_used_tokens", "Tokens spent or reserved in this period.", labels=labels)
        limits = GaugeMetricFamily("gateway_quota_limit_tokens", "The quota for each period.", labels=labels)
        for tenant in self._snapshot().tenants.values():
            for period, limit in current_limits(tenant.name, tenant.quota).items() if tenant.quota else ():
                used.add_metric((tenant.name, period.unit), self._quotas.used(period))
                limits.add_metric((tenant.name, period.unit), limit)
        yield from (used, limits)
        if store := self._quotas.store:
            yield GaugeMetricFamily("gateway_quota_store_up", "0 while each replica counts alone.", int(store.up))
