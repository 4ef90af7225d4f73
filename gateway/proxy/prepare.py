"""From a chat request's bytes to the bytes to send. The parsed request does not outlive this."""

from collections.abc import Mapping
from time import perf_counter

from msgspec import Struct

from gateway import wire
from gateway.apis.base.api import Api
from gateway.fitting import fit_or_refuse
from gateway.fitting.recovery import Window
from gateway.fitting.usage import ask_for_usage
from gateway.proxy.accounts.entry import Figures
from gateway.proxy.tenants.snapshot import Tenant


class Prepared(Struct, frozen=True):
    data: bytes | None  # None when the client's own bytes go out
    headers: Mapping[str, str]  # to add
    figures: Figures | None  # None for a request that cannot be read, but need not be
    asks_for_usage: bool = False  # which the client did not


def prepare(plain: bytes, tenant: Tenant, api: Api, path: str, window: Window | None, dry_run: bool) -> Prepared:
    """For a dry run, the data is the report. Raises BadRequest."""
    began = perf_counter()
    body = wire.read_request(plain)
    model = api.model(body, path)
    budget = tenant.budgets.for_model(model)
    fitted = fit_or_refuse(body, budget, api, model, window)
    asks_for_usage = tenant.quota is not None and ask_for_usage(fitted, api)
    report, data = fitted.report, None
    if dry_run:
        data = wire.write(report.as_dict(tenant.name))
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
        cap=(shadow and api.cap.clients_cap(body)) or report.cap,  # in shadow mode the original goes out
        replies=api.replies(body),
        seconds=perf_counter() - began,
    )
    return Prepared(data, fitted.headers, figures, asks_for_usage)
