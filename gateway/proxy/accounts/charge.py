"""What a request that has ended is charged: the provider's bill, or else an estimate of it."""

from msgspec import Struct
from msgspec.structs import astuple, replace

from gateway.apis.base.api import Usage
from gateway.prices import Price, dearest
from gateway.proxy.accounts.entry import CLIENT_LEFT, Entry
from gateway.proxy.accounts.order import Order
from gateway.proxy.tenants.tenant import Tenant

MOST_TOKENS = 10**9  # of one request: no nonsense from a client or an upstream may overflow the ledger's integers

_UNREAD = Order()


class Charge(Struct, frozen=True):
    usage: Usage
    price: Price
    usd: float
    estimated: bool


def charge_for(entry: Entry) -> Charge | None:
    """None for a request that the provider did no work for."""
    figures, relay = entry.figures, entry.relay
    reader = relay and relay.usage_reader
    failed = entry.status >= 300 and entry.status != CLIENT_LEFT and entry.error != "upstream_silent"
    refused = entry.answer and entry.answer.status >= 300  # the client may have left before it heard that
    if failed or refused or not (entry.written and entry.tenant and (figures or reader)):
        return None
    usage = reader.finish() if reader else Usage()
    # A stream that was cut short may have reported only its beginning. But SDKs also hang up at the last event.
    billed = bool(usage.prompt and relay and reader and (reader.final or (relay.complete and reader.ends_in_usage)))
    if not billed:
        if reader and reader.failed and not (usage.prompt or reader.saw_reply):
            return None
        usage = _estimate(entry, usage)
    if max(figures_of_usage := astuple(usage)) > MOST_TOKENS:
        usage = Usage(*(min(each, MOST_TOKENS) for each in figures_of_usage))
    price = _price(entry, entry.tenant, reader.model if reader else None, usage)
    return Charge(usage, price, price.cost(usage), not billed)


def _price(entry: Entry, tenant: Tenant, answering: str | None, usage: Usage) -> Price:
    """Where the request does not settle which model answers, the answer does, and else the dearest is assumed."""
    order = entry.figures.order if entry.figures else _UNREAD
    if (order.fallbacks or order is _UNREAD) and (price := tenant.price_of(answering, order.service_tier)).is_known:
        return price
    if entry.reservation:
        return entry.reservation.price
    return dearest([tenant.price_of(model, order.service_tier) for model in order.named_models], usage)


def _estimate(entry: Entry, reported: Usage) -> Usage:
    if not (figures := entry.figures):
        return reported
    relay = entry.relay
    reader = relay and relay.usage_reader
    seen = reader.reply_tokens(figures.budget, figures.order.model) if reader else 0
    saw_all = seen and relay and reader and (reader.is_stream or relay.complete)  # a stream that is left stops
    reply = max(reported.completion, seen)
    # The provider may have done work that did not pass here: reasoning, or an answer that never came or is unreadable.
    if entry.reservation and (figures.order.reasons or not saw_all) and not (reader and reader.failed):
        reply = max(reply, entry.reservation.usage.completion)
    return replace(reported, prompt=reported.prompt or figures.forwarded_tokens, completion=reply)
