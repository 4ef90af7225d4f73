"""Whether a tenant may have what a request orders."""

from gateway.apis.base.api import Usage
from gateway.errors import Rejection
from gateway.prices import dearest
from gateway.proxy.accounts.books import Books
from gateway.proxy.accounts.charge import MOST_TOKENS
from gateway.proxy.accounts.entry import Figures
from gateway.proxy.accounts.quota import Reservation, hold, reservation_for
from gateway.proxy.tenants.tenant import Tenant

_UNCAPPED_REPLY = 4096


async def admit(books: Books, tenant: Tenant, figures: Figures) -> Reservation | None:
    """Raises Rejection for a request over its budget or its quota. Else reserves what it can cost."""
    order, quota = figures.order, tenant.quota
    if tenant.allowed_models is not None and not order.is_among(tenant.allowed_models.values()):
        allowed = ", ".join(tenant.allowed_models) or "none"
        raise Rejection(403, "model_not_allowed", f"Name a model among this caller's allowed_models: {allowed}.")
    if figures.outcome == "refused":
        raise Rejection(400, "context_length_exceeded", figures.refusal or "")
    if quota is None:
        return None
    if order.unseen:
        message = f"With `{order.unseen}` the gateway cannot see what a request spends of its quota; send it without."
        raise Rejection(400, "usage_not_visible", message)
    prices = [tenant.price_of(model, order.service_tier) for model in order.named_models]
    if quota.is_in_dollars and not all([price.is_known for price in prices]):
        which = "one of the fallbacks" if prices[0].is_known else "the model"
        message = f"This caller's quota is in dollars, and the gateway knows no price for {which}; add it to prices."
        raise Rejection(400, "model_not_priced", message)
    account = books.account(tenant.name)
    replies = min((_UNCAPPED_REPLY if figures.cap is None else figures.cap) * figures.replies, MOST_TOKENS)
    prompt = figures.forwarded_tokens
    if figures.outcome != "shadow":  # it is over its limit only by a guess at the size of media
        prompt = min(prompt, figures.tokens.limit or prompt)
    price = dearest(prices, Usage(prompt, completion=replies))
    reservation = reservation_for(account.now(quota), price, prompt, replies, order.sets_cap)
    await hold(reservation, account, books)
    return reservation
