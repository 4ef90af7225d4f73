"""From a chat request's bytes to the bytes to send. The parsed request does not outlive this."""

from collections.abc import Mapping
from time import perf_counter

from msgspec import Struct

from gateway import wire
from gateway.apis.base.api import Api
from gateway.apis.ollama.windows import model_key
from gateway.config.layers import Budgets
from gateway.fitting import fit_or_refuse
from gateway.fitting.mends import NO_MENDS, NOTHING_ADDED, Added, Mends
from gateway.fitting.recovery import Window
from gateway.fitting.usage import ask_for_usage
from gateway.proxy.accounts.entry import Figures
from gateway.proxy.accounts.order import order_of
from gateway.proxy.learned import Known, MendScope, mends_for, scope_of


class Job(Struct, frozen=True):
    plain: bytes  # the body, unpacked
    api: Api
    path: str  # as the upstream reads it
    tenant: str
    budgets: Budgets
    has_quota: bool
    overflow_window: Window | None  # that the upstream's refusal of this request revealed
    dry_run: bool  # the data is then the report
    known: Known  # the upstream's mends
    server_windows: Mapping[str, int]  # by `model_key`, of an upstream that is Ollama


class Prepared(Struct, frozen=True):
    data: bytes | None  # None when the client's own bytes go out
    headers: Mapping[str, str]  # to add
    figures: Figures | None  # None for a request that cannot be read, but need not be
    asks_for_usage: bool = False  # which the client did not
    scope: MendScope | None = None
    mends: Mends = NO_MENDS  # that were applied
    added: Added = NOTHING_ADDED


def prepare(job: Job) -> Prepared:
    """Raises BadRequest. It may be broken off and run again in another process, so it touches nothing else."""
    began, api = perf_counter(), job.api
    body = wire.read_request(job.plain)
    model = api.model(body, job.path)
    budget = job.budgets.for_model(model)
    scope = scope_of(body, api.name, model, job.tenant)
    mends = mends_for(scope, job.known)
    server_window = job.server_windows.get(model_key(model)) if job.server_windows else None
    fitted = fit_or_refuse(body, budget, api, api.likely_model(body, model), job.overflow_window, mends, server_window)
    asks_for_usage = job.has_quota and ask_for_usage(fitted, api, mends)
    report, data = fitted.report, None
    if job.dry_run:
        data = wire.write(report.as_dict(job.tenant))
    elif fitted.request is not body or fitted.headers:
        data = wire.write(fitted.request)
    shadow = report.outcome == "shadow"
    figures = Figures(
        budget=budget,
        outcome=report.outcome,
        shadow_outcome=report.enforced_outcome() if shadow else None,
        tokens=report.tokens,
        tally=report.tally(),
        reasons=report.reasons(),
        refusal=report.refusal,
        tokenizer=report.tokenizer,
        order=order_of(body, api, model),
        cap=api.cap.clients_cap(body) if shadow else report.cap,  # in shadow mode the original goes out
        replies=api.replies(body),
        sets_window=api.window(body) is not None,
        unsure_tokens=report.unsure_tokens(),
        seconds=perf_counter() - began,
    )
    return Prepared(data, fitted.headers, figures, asks_for_usage, scope, mends, fitted.added)
