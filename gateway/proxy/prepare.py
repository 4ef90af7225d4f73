"""From a chat request's bytes to the bytes to send. The parsed request does not outlive this step."""

from time import perf_counter

from msgspec import Struct

from gateway import wire
from gateway.apis.base.api import Dialect
from gateway.config.budget import Budget
from gateway.fitting import attempt
from gateway.fitting.reply_cap import clients_cap
from gateway.fitting.report import Outcome, Tally, Tokens
from gateway.fitting.window import Window
from gateway.proxy.tenants.snapshot import Tenant


class Summary(Struct):
    """What the accounts keep of a report."""

    budget: Budget
    outcome: Outcome
    tokens: Tokens
    tally: Tally
    reasons: set[str]
    refusal: str | None
    shadowed: Outcome | None  # what shadow mode kept from happening
    tokenizer: str
    cap: int | None
    replies: int
    seconds: float

    @property
    def forwarded(self) -> int:
        return self.tokens.before if self.outcome == "shadow" else self.tokens.after


class Prepared(Struct):
    data: bytes | None  # None when the client's own bytes go out
    headers: dict[str, str]
    summary: Summary


def prepare(plain: bytes, tenant: Tenant, dialect: Dialect, window: Window | None, dry_run: bool) -> Prepared:
    """For a dry run, the data is the report. Raises BadRequest."""
    began = perf_counter()
    body = wire.read_request(plain)
    budget = tenant.budgets.for_model(body.get("model"))
    fitted = attempt(body, budget, dialect, window)
    report, data = fitted.report, None
    cap = report.cap
    if report.outcome == "shadow" and tenant.quota:  # the original goes out
        cap = clients_cap(body, dialect) or cap
    if dry_run:
        data = wire.write(report.as_dict(tenant.name))
    elif fitted.request is not body or fitted.headers:
        data = wire.write(fitted.request)
    summary = Summary(
        budget,
        report.outcome,
        report.tokens,
        report.tally(),
        report.reasons(),
        report.refusal,
        report.enforced_outcome() if report.outcome == "shadow" else None,
        report.tokenizer,
        cap,
        dialect.replies(body),
        perf_counter() - began,
    )
    return Prepared(data, dict(fitted.headers), summary)
