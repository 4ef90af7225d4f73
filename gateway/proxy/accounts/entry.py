"""One request's entry in the accounts."""

import random
from typing import Literal, get_args

from msgspec import Struct, field

from gateway.allocate import Action
from gateway.apis.base.api import Api
from gateway.config.budget import Budget
from gateway.fitting.report import Outcome, Tally, Tokens
from gateway.proxy.accounts.order import Order
from gateway.proxy.accounts.quota import Reservation
from gateway.proxy.tenants.tenant import Tenant
from gateway.proxy.upstream.client import Answer
from gateway.proxy.upstream.relay import Relay

ID_HEADER = "x-budget-id"
OUTCOME_HEADER = "x-budget-outcome"

_FATES = "kept={kept}, cut={cut}, dropped={dropped}"

CLIENT_LEFT = 499  # nginx's status for it
_LEAST_TRUNCATION = 500  # tokens; in a short prompt, framing alone can make half the count


class Figures(Struct, frozen=True):
    """What is kept of a report for the headers, the quota, the metrics and the log. It holds no prompt."""

    budget: Budget
    outcome: Outcome
    shadow_outcome: Outcome | None  # in shadow mode, what it would have been
    tokens: Tokens
    tally: Tally
    reasons: set[str]
    refusal: str | None
    tokenizer: str
    order: Order
    cap: int | None
    replies: int
    sets_window: bool  # whether the request does
    unsure_tokens: int  # of its count, those that the provider may not bill
    seconds: float  # that the fit took

    @property
    def forwarded_tokens(self) -> int:
        return self.tokens.before if self.outcome == "shadow" else self.tokens.after

    def fates(self, kind: Literal["hit", "turn"]) -> dict[str, int]:
        count = self.tally.get
        dropped = count((kind, "dropped"), 0) + (count((kind, "cleared"), 0) if kind == "hit" else 0)
        return {"kept": count((kind, "kept"), 0), "cut": count((kind, "cut"), 0), "dropped": dropped}

    def headers(self) -> dict[str, str]:
        if self.budget.mode == "off":
            return {}
        headers = {
            OUTCOME_HEADER: self.outcome,
            "x-budget-tokens-before": str(self.tokens.before),
            "x-budget-tokens-after": str(self.tokens.after),
            "x-budget-hits": _FATES.format_map(self.fates("hit")),
            "x-budget-turns": _FATES.format_map(self.fates("turn")),
        }
        if ("tool_result", "kept") in self.tally:
            actions, count = get_args(Action), self.tally.get
            headers["x-budget-tool-results"] = ", ".join([f"{a}={count(('tool_result', a), 0)}" for a in actions])
        if self.shadow_outcome:
            headers["x-budget-shadow"] = self.shadow_outcome
        return headers


def _new_id() -> str:
    """It opens nothing, so it need only be unique."""
    return f"{random.getrandbits(80):020x}"


class Entry(Struct):
    """What each phase has returned, so far as the request got. Only the handler writes it."""

    began: float
    id: str = field(default_factory=_new_id)
    client_request_id: str | None = None
    tenant: Tenant | None = None
    api: Api | None = None
    figures: Figures | None = None
    reservation: Reservation | None = None
    forwarded: bool = False
    written: bool = False  # to a connection
    answer: Answer | None = None
    relay: Relay | None = None
    own_status: int | None = None  # of an answer that the gateway wrote itself
    error: str | None = None  # its code

    @property
    def tenant_name(self) -> str:
        return self.tenant.name if self.tenant else "unknown"

    @property
    def api_name(self) -> str:
        return self.api.name if self.api else "other"

    @property
    def status(self) -> int:
        return self.own_status or (self.relay and self.relay.status) or CLIENT_LEFT

    @property
    def outcome(self) -> str:
        if not self.forwarded and (self.error or not self.figures):
            return "refused"
        return self.figures.outcome if self.figures and self.figures.budget.mode != "off" else "relayed"

    @property
    def was_truncated(self) -> bool:
        """Whether the bill is so far below the count that the upstream must have cut the prompt in silence."""
        if not (self.figures and self.relay and self.relay.usage_reader):
            return False
        billed = self.relay.usage_reader.finish().prompt
        sure = self.figures.forwarded_tokens - self.figures.unsure_tokens
        return 0 < billed < min(sure // 2, sure - _LEAST_TRUNCATION)

    def note_written(self) -> None:
        """The answer to an earlier try no longer counts."""
        self.written, self.answer = True, None

    def told(self) -> dict[str, str]:
        """The headers that tell the caller of the request's id and its fit."""
        headers = self.figures.headers() if self.figures else {}
        headers[ID_HEADER] = self.id
        return headers
