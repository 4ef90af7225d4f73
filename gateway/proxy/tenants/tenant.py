"""What the config grants one caller."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from gateway.apis import APIS, DEFAULT_API, api_at, api_of_client
from gateway.apis.base.api import Api
from gateway.config.capture import Capture
from gateway.config.layers import Budgets
from gateway.config.models import DEFAULT, Quota, TenantConfig
from gateway.config.values import model_pattern
from gateway.prices import Price, Prices
from gateway.proxy.http.routes import Route, route_of
from gateway.proxy.upstream.provider import Upstream

_LONGEST_PARENT = 512  # characters of a path in which a chat route is looked for


class Tenant(Struct, frozen=True):
    name: str
    budgets: Budgets
    upstream: Upstream
    quota: Quota | None
    allowed_models: dict[str, re.Pattern[str]] | None
    capture: Capture | None
    prices: Prices
    is_recorded: bool  # in a ledger
    by_api: dict[str, Tenant] = {}  # the same tenant with another upstream

    @property
    def is_restricted(self) -> bool:
        """In every mode."""
        return self.quota is not None or self.allowed_models is not None

    @property
    def is_counted(self) -> bool:
        """If not, its chat requests are relayed unread, like any other."""
        has_budget = self.budgets.base.mode != "off" or self.budgets.vary
        return has_budget or self.is_recorded or self.is_restricted or self.capture is not None

    @property
    def is_only_watched(self) -> bool:
        """Whether nothing is enforced on it, so that a request which cannot be read may still pass."""
        budgets = [self.budgets.base, *(budget for _, budget in self.budgets.by_pattern())]
        return not self.is_restricted and all(budget.mode != "enforce" for budget in budgets)

    def may_relay(self, method: str, route: Route) -> bool:
        """What is only relayed is not read, so it could spend a quota, a gateway-held key or any model unseen."""
        guarded = self.is_restricted or self.upstream.holds_key
        return not guarded or bool(self.upstream.open_routes.fullmatch(f"{method.lower()} {route.client_path}"))

    def price_of(self, model: str | None, service_tier: str) -> Price:
        return self.prices.of(model, self.upstream.base, service_tier)

    def toward(self, request: web.BaseRequest, mount: str) -> Tenant:
        """With the upstream that this request goes to. Raises Rejection."""
        for name, tenant in self.by_api.items():  # an upstream's URL may hold the beginning of the API's path
            if (api := route_of(request, mount, tenant.upstream.base).api) and api.name == name:
                return tenant
        route = route_of(request, mount, self.upstream.base)
        return self.by_api.get((route.api or _api_beside(route.client_path, request.headers)).name, self)


def tenant_of(
    name: str, own: TenantConfig, budgets: Budgets, upstreams: Mapping[str, Upstream], prices: Prices, is_recorded: bool
) -> Tenant:
    allowed = None
    if own.allowed_models is not None:
        allowed = {pattern: model_pattern(pattern) for pattern in own.allowed_models}
    by_api = {api: upstreams[upstream] for api, upstream in own.upstreams.items()}
    quota = own.quota if own.quota.binds else None
    tenant = Tenant(name, budgets, by_api.pop(DEFAULT), quota, allowed, own.capture, prices, is_recorded)
    return replace(tenant, by_api={api: replace(tenant, upstream=upstream) for api, upstream in by_api.items()})


def _api_beside(path: str, headers: Mapping[str, str]) -> Api:
    """Of a route such as `count_tokens` or the model list: the chat route above it, its client, or its root."""
    above = (api_at(str(parent)) for parent in PurePosixPath(path[:_LONGEST_PARENT]).parents)
    same_root = (api for api in APIS.values() if api.path.split("/")[1] == path.split("/")[1])
    return next(filter(None, above), None) or api_of_client(headers) or next(same_root, DEFAULT_API)
