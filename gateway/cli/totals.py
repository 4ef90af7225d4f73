"""What a budget does to many requests, summed in a fixed amount of memory."""

from collections import Counter

from gateway.allocate.plan import Action, Kind
from gateway.fitting.trial import Trial
from gateway.wire import Json

_LISTED_BAD_LINES = 100


class Totals:
    def __init__(self) -> None:
        self.outcomes = {"unchanged": 0, "trimmed": 0, "refused": 0}
        self.before = self.after = 0  # of the requests that would be forwarded
        self.refused_tokens = 0
        self.exact = True
        self.items: Counter[tuple[Kind, Action]] = Counter()
        self.limits: Counter[str] = Counter()  # the number of requests that each key cut or refused
        self.other_routes = 0
        self.bad_lines = 0
        self.first_bad_lines: list[Json] = []

    @property
    def requests(self) -> int:
        return sum(self.outcomes.values())

    def add(self, trial: Trial) -> None:
        report = trial.report
        self.exact &= report.tokens.exact
        self.outcomes[report.enforced_outcome()] += 1
        if report.refusal:
            self.refused_tokens += report.tokens.before
            self.limits[trial.budget.prompt_key] += 1
            return
        self.before += report.tokens.before
        self.after += report.tokens.after
        self.items.update(report.tally())
        self.limits.update(report.reasons())

    def add_bad_line(self, number: int, problem: str) -> None:
        self.bad_lines += 1
        if self.bad_lines <= _LISTED_BAD_LINES:
            self.first_bad_lines.append({"line": number, "error": problem})

    def ranked_limits(self) -> list[tuple[str, int]]:
        return sorted(self.limits.items(), key=lambda limit: (-limit[1], limit[0]))

    def items_by_kind(self) -> dict[str, dict[str, int]]:
        kinds: dict[str, dict[str, int]] = {}
        for (kind, action), number in sorted((+self.items).items()):
            kinds.setdefault(kind, {})[action] = number
        return kinds

    def as_dict(self, tenant: str) -> Json:
        return {
            "tenant": tenant,
            "requests": self.requests,
            "outcomes": self.outcomes,
            "tokens": {
                "before": self.before,
                "after": self.after,
                "saved": self.before - self.after,
                "refused": self.refused_tokens,
                "exact": self.exact,
            },
            "items": self.items_by_kind(),
            "limits": dict(self.ranked_limits()),
            "other_routes": self.other_routes,
            "bad_lines": self.bad_lines,
            "first_bad_lines": self.first_bad_lines,
        }
