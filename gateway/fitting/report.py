"""What the caller is told. Headers, metrics and explanations are all views of one plan, so they cannot disagree."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from gateway.allocate.plan import Action, Decision, Kind, Plan, keep
from gateway.apis.base.reader import PLACES
from gateway.fitting.model_budget import Terms
from gateway.layouts import matching_presets
from gateway.prompt.arrange import RESULT, Prompt, grouped
from gateway.prompt.parts import Hit, Result, Turn
from gateway.wire import Json

Outcome = Literal["unchanged", "trimmed", "recovered", "shadow", "refused"]
_MOST_LINES_FOR_PRESETS = 10_000  # the search is only a hint, and reads the text once for each preset
Tally = dict[tuple[Kind, Action], int]


class Tokens(Struct):
    before: int
    after: int
    limit: int | None
    exact: bool


class Item(Struct):
    kind: Kind
    id: str
    tokens: int
    kept_tokens: int
    action: Action
    reason: str | None  # the config key to raise


class Shares(Struct):
    """Where a prompt's tokens go."""

    pinned: int
    context: int
    history: int


class Report:
    def __init__(
        self, outcome: Outcome, tokens: Tokens, request: Json, terms: Terms, prompt: Prompt, plan: Plan
    ) -> None:
        self.outcome = outcome
        self.tokens = tokens
        self.request = request  # as fitted, even where shadow mode forwards the original
        self.cap: int | None = None
        self.refusal: str | None = None
        self.tokenizer = terms.tokenizer
        self._terms = terms
        self._prompt = prompt
        self._plan = plan

    def tally(self) -> Tally:
        """The number of items by kind and action. Quicker than counting `items`, as every request needs it."""
        prompt = self._prompt
        turns, results = 0, len(prompt.live)
        for exchange in prompt.history:
            turns += len(exchange.turns)
            results += exchange.results
        for step in prompt.steps:
            results += step.results
        # The history's turns and all results are kept unless there is a decision on them. Every hit has one.
        undecided = {"turn": turns, "tool_result": results, "hit": 0}
        last_turn = prompt.history[-1].turns[-1].index if turns else -1
        tally: Tally = {}
        for decision in self._plan.decisions:
            subject = decision.subject
            if type(subject) is not Turn or subject.index <= last_turn:
                undecided[subject.kind] -= 1
            elif subject.role is RESULT:  # of a dropped step, and counted by its results
                continue
            key = (subject.kind, decision.action)
            tally[key] = tally.get(key, 0) + 1
            for inner in decision.inner:
                tally["hit", inner.action] = tally.get(("hit", inner.action), 0) + 1
        if turns:
            tally["turn", "kept"] = undecided["turn"]
        if results:
            tally["tool_result", "kept"] = tally.get(("tool_result", "kept"), 0) + undecided["tool_result"]
        return tally

    @property
    def items(self) -> list[Item]:
        """Hits first, then history and tool results in the request's order."""
        billed = self._terms.billed
        return [
            Item(d.subject.kind, name, billed(d.subject.tokens), billed(d.tokens), d.action, d.reason)
            for name, d in self._decisions()
        ]

    @property
    def presets(self) -> list[str]:
        """The presets that would find hits, where none were recognised."""
        turns = [turn for turn in self._prompt.pinned_turns if turn.role in PLACES]
        texts = [(prose.text, PLACES[turn.role]) for turn in turns for prose in turn.prose]
        texts = [(text, place) for text, place in texts if 0 < text.count("\n") < _MOST_LINES_FOR_PRESETS]
        return [] if self._prompt.hits else matching_presets(texts)

    def shares(self) -> tuple[Shares, Shares]:
        """As received, and as fitted."""
        prompt, plan, billed = self._prompt, self._plan, self._terms.billed
        history = sum(exchange.tokens for exchange in prompt.history)
        before = billed(prompt.tokens - prompt.pinned - history), billed(history)
        after = billed(plan.context), billed(plan.memory)
        return Shares(self.tokens.before - sum(before), *before), Shares(self.tokens.after - sum(after), *after)

    def reasons(self) -> set[str]:
        """The config keys that cut something."""
        reasons = set()
        for decision in self._plan.decisions:
            if decision.reason:
                reasons.add(decision.reason)
            if decision.inner:
                reasons.update([inner.reason for inner in decision.inner if inner.reason])
        return reasons

    def enforced_outcome(self) -> Outcome:
        """The outcome, or in shadow mode the one that it would have been."""
        return "refused" if self.refusal else "trimmed" if self.reasons() else "unchanged"

    def as_dict(self, tenant: str | None = None) -> Json:
        """What a dry run and `gateway explain --json` give."""
        before, after = self.shares()
        described = {
            "tenant": tenant,
            "outcome": self.outcome,
            "tokens": self.tokens,
            "shares": {"before": before, "after": after},
            "cap": self.cap,
            "refusal": self.refusal,
            "presets": self.presets,
            "items": self.items,
        }
        return {**msgspec.to_builtins(described), "request": self.request}

    def _decisions(self) -> Iterator[tuple[str, Decision]]:
        prompt = self._prompt
        decided = {id(decision.subject): decision for decision in self._plan.decisions}

        def on_parts(
            parts: "list[Hit] | list[Result] | list[Hit | Result]", old: bool
        ) -> Iterator[tuple[str, Decision]]:
            for number, part in enumerate(parts, 1):
                decision = decided.get(id(part))
                if decision or not (old and isinstance(part, Hit)):
                    yield part.id or f"#{number}", decision or keep(part)
                if decision and decision.inner:
                    decided.update((id(inner.subject), inner) for inner in decision.inner)
                    yield from on_parts(list(part.hits()) if isinstance(part, Result) else [], False)

        yield from on_parts(prompt.hits, False)
        for groups, is_history in ((prompt.history, True), (prompt.steps, False)):
            for turn in (turn for group in groups for turn in group.turns):
                parts = grouped([turn]).clearable
                decision = decided.get(id(turn))
                if is_history or (decision and turn.role is not RESULT):
                    left = sum(decided.get(id(part), part).tokens - part.tokens for part in parts) + turn.tokens
                    yield f"{turn.index} {turn.role.name.lower()}", decision or Decision(turn, "kept", left)
                yield from on_parts(parts, True)
        yield from on_parts(prompt.live, False)
