"""Prometheus metrics. Label values come from the config or from fixed sets, never from a request."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gateway.proxy.accounts.books import Books
from gateway.proxy.accounts.charge import Charge
from gateway.proxy.accounts.entry import Entry, Figures
from gateway.proxy.accounts.periods import NANO, periods_at, this_minute
from gateway.proxy.tenants.snapshot import Snapshot

_SCALES = {"tokens": 1, "usd": NANO}
_RATIOS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1, 1.01, 1.05, 1.1, 1.25, 1.5, 2)
_FIT_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_UPSTREAM_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    """A counter is a dict by label values. A histogram takes its label's value and gives that series."""

    def __init__(self, snapshot: Callable[[], Snapshot], books: Books, in_flight: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> defaultdict[object, float]:
            registry.register(collector := _Counter(f"gateway_{name}", meaning, labels))
            return collector.sums

        def histogram(name: str, meaning: str, label: str, buckets: Iterable[float]) -> Callable[..., Histogram]:
            metric = Histogram(f"gateway_{name}", meaning, [label], buckets=tuple(buckets), registry=registry)
            return functools.cache(metric.labels)

        self.requests = counter("requests", "Requests on the proxy port.", "tenant", "api", "outcome", "code")
        self.prompt_tokens = counter("prompt_tokens", "Prompt tokens of forwarded requests.", "tenant", "stage")
        self.shadow_tokens = counter("shadow_saved_tokens", "Prompt tokens that shadow mode would have cut.", "tenant")
        self.items = counter("items", "Hits, turns and tool results, by their fate.", "tenant", "kind", "action")
        self.limits = counter("limits_bound", "Requests in which a config key cut something.", "tenant", "key")
        self.upstream_tokens = counter("upstream_tokens", "Tokens as the provider reported them.", "tenant", "type")
        self.truncated = counter("upstream_truncated", "Prompts billed at under half their count.", "tenant")
        self.replies_capped = counter("replies_capped", "Replies that stopped at the cap.", "tenant")
        self.cost = counter("cost_usd", "What requests cost, in US dollars.", "tenant", "model")
        self.unpriced = counter("unpriced_requests", "Requests for a model with no known price.", "tenant")
        self.shadow_requests = counter("shadow_requests", "Outcomes that shadow mode held back.", "tenant", "outcome")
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
            self.reloads[result] = 0
        ProcessCollector(registry=registry)
        registry.register(_QuotaCollector(snapshot, books))

    def count(self, entry: Entry, charge: Charge | None) -> None:
        """Moves every series that a request bears on."""
        tenant, figures = entry.tenant_name, entry.figures
        self.requests[tenant, entry.api_name, entry.outcome, entry.status] += 1
        if figures:
            self.fit_seconds(entry.api_name).observe(figures.seconds)
            if entry.forwarded:
                self._count_fit(tenant, figures)
        if charge:
            self.cost[tenant, charge.price.label] += charge.usd
            self.unpriced[tenant] += not charge.price.is_known
        if entry.answer and entry.tenant:
            self.first_byte_seconds(entry.tenant.upstream.name).observe(entry.answer.first_byte_seconds)
        if entry.relay and (reader := entry.relay.usage_reader):
            usage = reader.finish()
            self.replies_capped[tenant] += reader.capped
            if entry.was_truncated:
                self.truncated[tenant] += 1
            self.upstream_tokens[tenant, "prompt"] += usage.prompt
            self.upstream_tokens[tenant, "cached"] += usage.cached
            self.upstream_tokens[tenant, "cache_write"] += usage.cache_write
            self.upstream_tokens[tenant, "completion"] += usage.completion
            if usage.prompt and figures and figures.forwarded_tokens:
                self.count_ratio(figures.tokenizer).observe(usage.prompt / figures.forwarded_tokens)

    def _count_fit(self, tenant: str, figures: Figures) -> None:
        self.prompt_tokens[tenant, "received"] += figures.tokens.before
        self.prompt_tokens[tenant, "forwarded"] += figures.forwarded_tokens
        if figures.shadow_outcome:
            self.shadow_requests[tenant, figures.shadow_outcome] += 1
            self.shadow_tokens[tenant] += max(figures.tokens.before - figures.tokens.after, 0)
        for (kind, action), count in figures.tally.items():
            self.items[tenant, kind, action] += count
        for key in figures.reasons:
            self.limits[tenant, key] += 1


class _Counter(Collector):
    """A request moves a dozen series, and the library's own counter takes a lock and three calls for each."""

    def __init__(self, name: str, meaning: str, labels: tuple[str, ...]) -> None:
        self._family = functools.partial(CounterMetricFamily, name, meaning, labels=labels)
        self.sums: defaultdict[object, float] = defaultdict(float)

    def collect(self) -> Iterable[Metric]:
        family = self._family()
        for key, value in self.sums.copy().items():  # this runs in a thread
            family.add_metric([str(label) for label in (key if isinstance(key, tuple) else [key])], value)
        return [family]


class _QuotaCollector(Collector):
    def __init__(self, snapshot: Callable[[], Snapshot], books: Books) -> None:
        self._snapshot = snapshot
        self._books = books

    def collect(self) -> Iterable[Metric]:
        def gauges(name: str, meaning: str) -> dict[str, GaugeMetricFamily]:
            return {
                measure: GaugeMetricFamily(f"gateway_quota_{name}_{measure}", meaning, labels=("tenant", "period"))
                for measure in _SCALES
            }

        used, limits = gauges("used", "Spent or reserved in this period."), gauges("limit", "The period's quota.")
        minute = this_minute()
        for tenant in self._snapshot().tenants.values():
            account = self._books.accounts.get(tenant.name)
            for period, limit in periods_at(minute, tenant.quota).items() if tenant.quota else ():
                if limit is not None:
                    labels, scale = (tenant.name, period.unit), _SCALES[period.measure]
                    used[period.measure].add_metric(labels, account.used(period) / scale if account else 0)
                    limits[period.measure].add_metric(labels, limit / scale)
        yield from (*used.values(), *limits.values())
        if ledger := self._books.ledger:
            yield GaugeMetricFamily(f"gateway_{ledger.name}_up", "0 while it cannot be written.", int(self._books.up))
