"""What the caller is told. Headers, metrics and explanations are all views of one plan, so they cannot disagree."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from gateway.allocate import Action, Decision
from gateway.apis.base.edits import Repair
from gateway.fitting.model_budget import ModelBudget
from gateway.fitting.server_window import ServersBudget
from gateway.fitting.trim import Trim
from gateway.layouts import matching_presets
from gateway.prompt.arrange import Prompt
from gateway.prompt.groups import STILL_OPEN
from gateway.prompt.hits import Hit
from gateway.prompt.parts import PartId
from gateway.prompt.results import Result
from gateway.prompt.turns import PLACES, RESULT, SYSTEM, USER, Pin, Turn
from gateway.tokens.tokenizers import ESTIMATE
from gateway.wire import Json

Outcome = Literal["unchanged", "trimmed", "recovered", "shadow", "refused"]
Kind = Literal["hit", "turn", "tool_result"]
Tally = dict[tuple[Kind, Action], int]

_MOST_LINES_FOR_PRESETS = 10_000  # the search is only a hint, and reads the text once for each preset
_SERVERS_WINDOW = "Ollama's window, with num_ctx or OLLAMA_CONTEXT_LENGTH"
_PINNED_NAMES = {SYSTEM: "system text", USER: "question"}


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
        self, outcome: Outcome, tokens: Tokens, request: Json, budget: ModelBudget, prompt: Prompt, trimmed: Trim
    ) -> None:
        self.outcome = outcome
        self.tokens = tokens
        self.request = request  # as fitted, even where shadow mode forwards the original
        self.cap: int | None = None
        self.estimated_tokens = 0  # of the request as received, before the scale
        self.repairs: list[Repair] = []
        self.refusal: str | None = None
        self.tokenizer = budget.tokenizer
        self.budget = budget
        self.prompt = prompt
        self.plan = trimmed.plan
        self.recounted = trimmed.recounted

    def refuse(self, opening: str, fixed: Mapping[str, int], serving: Iterable[str]) -> None:
        """After `opening`, tells what is pinned and which settings would serve it. `fixed` is all but the turns."""
        prompt, budget = self.prompt, self.budget
        pinned: dict[str, int] = {}
        for turn in prompt.pinned_turns():
            name = "summary" if turn.pin is Pin.SUMMARY else _PINNED_NAMES.get(turn.role, "newest tool calls")
            pinned[name] = pinned.get(name, 0) + turn.tokens - sum(part.tokens for part in (*turn.hits, *turn.results))
        pinned |= {"stubs of their results": prompt.stub_tokens(), **fixed}
        pinned["stubs of earlier turns"] = max(prompt.pinned_tokens + prompt.stub_tokens() - sum(pinned.values()), 0)
        itemised = ", ".join(f"{name} {budget.billed(tokens)}" for name, tokens in pinned.items() if tokens)
        limit = f"the gateway's {budget.limits.prompt_key}"
        if isinstance(budget.keys, ServersBudget) and budget.limits.prompt_key == "context_window":
            limit = _SERVERS_WINDOW
        sentences = [
            opening,
            f"These tokens cannot be cut: {itemised}.",
            f"Shorten them, or raise {limit}.",
        ]
        if not prompt.hits:
            sentences.append("No hits (retrieved passages) were recognised.")
        if settings := " or ".join(f"`{setting}`" for setting in serving):
            sentences.append(f"The gateway would serve this request with the setting {settings}.")
        self.outcome, self.refusal = "refused", " ".join(sentences)

    def tally(self) -> Tally:
        """The number of items by kind and action. Quicker than counting `items`, as every request needs it."""
        prompt = self.prompt
        history = prompt.groups[: prompt.loop_start]
        turns = sum([len(group.turns) for group in history if group.pinned_until != STILL_OPEN])
        results = sum([len(turn.results) for group in prompt.groups for turn in group.turns])
        last_turn = history[-1].turns[-1].index if turns else -1
        actions: dict[Kind, list[Action]] = {"turn": [], "tool_result": [], "hit": []}
        on_turns, on_results, on_hits = actions.values()
        in_loop = []
        pinned_cuts = {turn.index for _, forms in prompt.cuts for turn, _ in forms}
        for decision in self.plan.decisions:
            if type(part := decision.part) is Result:
                on_results.append(decision.action)
                if decision.on_hits:
                    on_hits += [inner.action for inner in decision.on_hits]
            elif type(part) is not Turn:
                on_hits.append(decision.action)
            elif part.index <= last_turn and part.index not in pinned_cuts:
                on_turns.append(decision.action)
            elif _is_item(decision):
                in_loop.append(decision.action)
        undecided = {"turn": turns - len(on_turns), "tool_result": results - len(on_results)}
        on_turns += in_loop
        tally: Tally = {(kind, action): its.count(action) for kind, its in actions.items() for action in set(its)}
        # The history's turns and all results are kept unless there is a decision on them. Every hit has one.
        if turns:
            tally["turn", "kept"] = undecided["turn"]
        if results:
            tally["tool_result", "kept"] = tally.get(("tool_result", "kept"), 0) + undecided["tool_result"]
        return tally

    @property
    def items(self) -> list[Item]:
        """Hits first, then history and tool results in the request's order."""
        billed = self.budget.billed
        return [
            Item(d.part.kind, name, billed(d.part.tokens), billed(d.tokens), d.action, d.reason)
            for name, d in self._named_decisions()
        ]

    def item_parts(self) -> list[PartId]:
        """The part that each of `items` stands for."""
        return [decision.part.id for _, decision in self._named_decisions()]

    @property
    def presets(self) -> list[str]:
        """The presets that would find hits, where none were recognised."""
        turns = [turn for turn in self.prompt.pinned_turns() if turn.role in PLACES]
        texts = [(prose.text, PLACES[turn.role]) for turn in turns for prose in turn.prose]
        texts = [(text, place) for text, place in texts if 0 < text.count("\n") < _MOST_LINES_FOR_PRESETS]
        return [] if self.prompt.hits else matching_presets(texts)

    def shares(self) -> tuple[Shares, Shares]:
        """As received, and as fitted."""
        prompt, plan, billed = self.prompt, self.plan, self.budget.billed
        before = billed(prompt.context_tokens()), billed(prompt.history_tokens())
        if sent := self.recounted:
            after = billed(sent.context_tokens()), billed(sent.history_tokens())
        else:
            # A pinned stub may come out a token shorter than its price.
            after = billed(max(plan.context_tokens, 0)), billed(max(plan.history_tokens, 0))
        return Shares(self.tokens.before - sum(before), *before), Shares(self.tokens.after - sum(after), *after)

    def unsure_tokens(self) -> int:
        """The most by which the count may be too high: estimates, and reasoning that many providers discard."""
        if self.tokenizer == ESTIMATE:
            return self.tokens.after // 2
        return self.budget.billed(self.estimated_tokens + sum([group.reasoning_tokens for group in self.prompt.groups]))

    def reasons(self) -> set[str]:
        """The config keys that cut something."""
        reasons = set()
        for decision in self.plan.decisions:
            if decision.reason:
                reasons.add(decision.reason)
            if decision.on_hits:
                reasons.update([inner.reason for inner in decision.on_hits if inner.reason])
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
            "repairs": self.repairs,
            "refusal": self.refusal,
            "presets": self.presets,
            "items": self.items,
        }
        return {**msgspec.to_builtins(described), "request": self.request}

    def _named_decisions(self) -> Iterator[tuple[str, Decision]]:
        """One for each item. Old hits that stay are not items, and nor are the turns of a step that stays."""
        prompt = self.prompt
        decided = {decision.part.id: decision for decision in self.plan.decisions}
        yield from _on_parts(prompt.hits, decided)
        for position, group in enumerate(prompt.groups):
            is_pinned = group.pinned_until == STILL_OPEN
            for turn in group.turns:
                parts: list[Hit | Result] = [*turn.results, *(() if is_pinned else turn.hits)]
                decision = decided.get(turn.id)
                if (position < prompt.loop_start and not is_pinned) or (decision and _is_item(decision)):
                    left = turn.tokens - sum(part.tokens - decided.get(part.id, part).tokens for part in parts)
                    yield f"{turn.index} {turn.role.name.lower()}", decision or Decision(turn, left, (), "kept")
                yield from _on_parts(parts, decided, with_kept_hits=False)


def _is_item(decision: Decision) -> bool:
    """In the loop, a turn that went with nothing but its results is counted by those."""
    turn = decision.part
    return not (type(turn) is Turn and turn.role is RESULT and turn.results and not turn.prose)


def _on_parts(
    parts: Sequence[Hit | Result], decided: Mapping[PartId, Decision], with_kept_hits: bool = True
) -> Iterator[tuple[str, Decision]]:
    for number, part in enumerate(parts, 1):
        decision = decided.get(part.id)
        if decision or with_kept_hits or isinstance(part, Result):
            yield part.name or f"#{number}", decision or Decision(part, part.tokens, (), "kept")
        if decision and decision.on_hits and isinstance(part, Result):
            yield from _on_parts(part.hits(), {each.part.id: each for each in decision.on_hits})
