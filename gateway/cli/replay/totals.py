"""What a budget does to many requests. Of each, only a few numbers are kept."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from gateway.allocate import Action
from gateway.cli.replay.bills import Bill
from gateway.fitting.report import Kind
from gateway.fitting.trial import Trial
from gateway.wire import Json

PERCENTILES = {"p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
_SIZES = ("before", "pinned", "context", "history", "after")
_NAMED_MODELS = 5


class Totals:
    def __init__(self) -> None:
        self.outcomes = Counter({"unchanged": 0, "trimmed": 0, "refused": 0})
        self.before = self.after = 0  # of the requests that would be forwarded
        self.refused_tokens = 0
        self.largest_refused = 0  # its tokens that cannot be cut
        self.exact = True
        self.items: Counter[tuple[Kind, Action]] = Counter()
        self.limits: Counter[str] = Counter()  # the number of requests that each key cut or refused
        self.sizes = {name: array("q") for name in _SIZES}  # each request's tokens; a refused one has no `after`
        self.bills = Bill(), Bill()  # before and after
        self.unpriced = 0
        self.unpriced_models: list[str] = []

    @classmethod
    def of_all(cls, parts: Iterable[Totals]) -> Self:
        whole = cls()
        for part in parts:
            whole.outcomes.update(part.outcomes)
            whole.before += part.before
            whole.after += part.after
            whole.refused_tokens += part.refused_tokens
            whole.exact &= part.exact
            whole.items.update(part.items)
            whole.limits.update(part.limits)
            for name, sizes in part.sizes.items():
                whole.sizes[name] += sizes
            for bill, its in zip(whole.bills, part.bills, strict=True):
                bill.add(its)
            whole.add_unpriced(part.unpriced_models, part.unpriced)
        return whole

    @property
    def requests(self) -> int:
        return self.outcomes.total()

    @property
    def is_priced(self) -> bool:
        return self.bills[0].tokens > 0

    @property
    def costs_more(self) -> bool:
        """By enough to show in a percentage."""
        return self.bills[1].usd > self.bills[0].usd * 1.0005

    def add(self, trial: Trial) -> None:
        report, tokens = trial.report, trial.report.tokens
        self.exact &= tokens.exact
        self.outcomes[report.enforced_outcome()] += 1
        shares = report.shares()[0]
        for name, size in zip(_SIZES, (tokens.before, shares.pinned, shares.context, shares.history), strict=False):
            self.sizes[name].append(size)
        if report.refusal:
            self.refused_tokens += tokens.before
            self.largest_refused = max(self.largest_refused, tokens.after)
            self.limits[trial.budget.prompt_key] += 1
            return
        self.sizes["after"].append(tokens.after)
        self.before += tokens.before
        self.after += tokens.after
        self.items.update(report.tally())
        self.limits.update(report.reasons())

    def add_unpriced(self, models: Iterable[str], requests: int = 1) -> None:
        self.unpriced += requests
        self.unpriced_models = list(dict.fromkeys([*self.unpriced_models, *models]))[:_NAMED_MODELS]

    def ranked_limits(self) -> list[tuple[str, int]]:
        return sorted(self.limits.items(), key=lambda limit: (-limit[1], limit[0]))

    def items_by_kind(self) -> dict[str, dict[str, int]]:
        kinds: dict[str, dict[str, int]] = {}
        for (kind, action), number in sorted((+self.items).items()):
            kinds.setdefault(kind, {})[action] = number
        return kinds

    def percentiles(self) -> dict[str, dict[str, int]]:
        return {name: _percentiles(sorted(sizes)) for name, sizes in self.sizes.items() if sizes}

    def as_dict(self) -> Json:
        before, after = self.bills
        return {
            "requests": self.requests,
            "outcomes": dict(self.outcomes),
            "usd_before": round(before.usd, 9) if self.is_priced else None,
            "usd_after": round(after.usd, 9) if self.is_priced else None,
            "unpriced_requests": self.unpriced,
            "tokens": {
                "before": self.before,
                "after": self.after,
                "saved": self.before - self.after,
                "refused": self.refused_tokens,
                "exact": self.exact,
            },
            "cached_tokens": {"before": before.cached, "after": after.cached},
            "percentiles": self.percentiles(),
            "items": self.items_by_kind(),
            "limits": dict(self.ranked_limits()),
        }


def _percentiles(ordered: Sequence[int]) -> dict[str, int]:
    """By the nearest rank, so each is the size of a real request."""
    return {name: ordered[math.ceil(len(ordered) * percent / 100) - 1] for name, percent in PERCENTILES.items()}
