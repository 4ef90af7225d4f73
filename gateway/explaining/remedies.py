"""What to raise so that a piece comes back, or a refused request passes. Each answer is tried before it is given."""

from msgspec import Struct

from gateway.config.budget import BudgetKeys
from gateway.fitting.trial import Trial
from gateway.prompt.parts import PartId

WINDOW = "context_window"  # the model's own, so no budget can raise it
KEY_ORDER = list(BudgetKeys.model_fields)

_INPUT = "input_max_tokens"
_MOST_FITS = 40
_LEAST_FITS = 6
_MOST_TOKENS = 4_000_000  # in all those fits together


class Remedies(Struct, frozen=True):
    to_admit: int | None  # the `input_max_tokens` under which a refused request passes
    cutting_admits: bool  # as `long_question: cut` does
    to_keep_all: dict[str, int]  # the keys to raise so that nothing is lost, with their values
    window_binds: bool  # so that even those values lose something
    keys: dict[PartId, tuple[str, ...]]  # of those, the ones that each changed part needs


def remedies(trial: Trial) -> Remedies:
    search = _Search(trial)
    to_admit = search.admitting() if trial.report.refusal else None
    cutting = trial.budget.model_copy(update={"long_question": "cut"})
    cutting_admits = bool(trial.report.refusal) and not trial.under(cutting).report.refusal
    values, window_binds = search.keeping_all()
    keys = {part: search.binding(part, values) for part in search.losses({})}
    return Remedies(to_admit, cutting_admits, values, window_binds, keys)


class _Outcome(Struct, frozen=True):
    losses: dict[PartId, str]  # the key that each changed part names
    refused_by: str | None
    tokens: int


class _Search:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._outcomes = {frozenset[tuple[str, int]](): _outcome(trial)}
        self._most_fits = max(min(_MOST_TOKENS // (trial.report.tokens.before + 1), _MOST_FITS), _LEAST_FITS)
        self._reserved = trial.report.budget.keys.reserved

    def losses(self, values: dict[str, int]) -> dict[PartId, str]:
        return self._under(values).losses

    def admitting(self) -> int | None:
        """What is pinned may grow with the limit, as later system text does, and need not all fit, as a summary."""
        refused, admitted = self._trial.budget.input_max_tokens or 0, None
        outcome = self._under({})
        while outcome.refused_by == _INPUT and len(self._outcomes) <= _MOST_FITS:
            limit = max(outcome.tokens + self._reserved, refused + 1)
            outcome = self._under({_INPUT: limit})
            refused, admitted = (limit, None) if outcome.refused_by else (refused, limit)
        if admitted is None or self._under({_INPUT: admitted - 1}).refused_by:
            return admitted
        while admitted - refused > 1 and len(self._outcomes) <= self._most_fits:
            limit = (refused + admitted) // 2
            refused, admitted = (limit, admitted) if self._under({_INPUT: limit}).refused_by else (refused, limit)
        return admitted

    def keeping_all(self) -> tuple[dict[str, int], bool]:
        demands, values = self._demands(), dict[str, int]()
        for attempt in range(_MOST_FITS):
            outcome = self._under(values)
            binding = dict.fromkeys([*outcome.losses.values(), *filter(None, [outcome.refused_by])])
            if not (keys := [key for key in binding if key in demands]):
                break
            for key in keys:
                # Prices need not add up, so a demand may be a little short.
                tried = values.get(key, getattr(self._trial.budget, key) or 0)
                values[key] = demands[key] if demands[key] > tried else tried + 2**attempt
        return {key: values[key] for key in KEY_ORDER if key in values}, WINDOW in binding

    def binding(self, part: PartId, values: dict[str, int]) -> tuple[str, ...]:
        """Raises the key that the part names, and then the next one that it names, until it is whole."""
        raised: dict[str, int] = {}
        while key := self.losses(raised).get(part):
            if key == WINDOW:
                return (*raised, WINDOW)
            if key in raised or key not in values:
                return tuple(values)
            raised[key] = values[key]
            if frozenset(raised.items()) not in self._outcomes and len(self._outcomes) > self._most_fits:
                return tuple(values)
        if self._under(raised).refused_by in values.keys() - raised.keys():
            return tuple(values)
        return tuple(key for key in values if key in raised)

    def _under(self, values: dict[str, int]) -> _Outcome:
        if (known := frozenset(values.items())) not in self._outcomes:
            self._outcomes[known] = _outcome(self._trial.under(self._trial.budget.model_copy(update=values)))
        return self._outcomes[known]

    def _demands(self) -> dict[str, int]:
        """What the request, as it came, needs of each limit."""
        report = self._trial.report
        prompt, (shares, _) = report.prompt, report.shares()
        loop = () if self._trial.budget.context_max_chunks is None else prompt.groups[prompt.loop_start :]
        hits = [prompt.hits, *(result.hits() for group in loop for result in group.results)]
        return {
            _INPUT: report.tokens.before + self._reserved,
            "summary_max_tokens": report.tokens.before,
            "context_max_tokens": shares.context,
            "memory_max_tokens": shares.history,
            "context_max_chunks": max(sum(not hit.weak for hit in some) for some in hits),
            "history_window_turns": sum(group.spoken_turns for group in prompt.groups[: prompt.loop_start]),
        }


def _outcome(trial: Trial) -> _Outcome:
    report = trial.report
    losses = {decision.part.id: decision.reason for decision in report.plan.decisions if decision.reason}
    return _Outcome(losses, report.budget.limits.prompt_key if report.refusal else None, report.tokens.after)
