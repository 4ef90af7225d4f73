"""A config made ready to serve. A request keeps the snapshot that it started with, and a reload swaps it whole."""

import ipaddress

from aiohttp import web
from msgspec import Struct

from gateway.config.capture import Capture
from gateway.config.layers import Budgets, all_budgets
from gateway.config.models import DEFAULT, Config, Quota
from gateway.errors import ConfigError
from gateway.fitting.model_budget import load_tokenizers
from gateway.keys import digest_of
from gateway.proxy.http.headers import KEY_HEADERS, key_in
from gateway.proxy.http.routes import Route
from gateway.proxy.upstream.provider import Upstream, secret


class Tenant(Struct, frozen=True):
    name: str
    budgets: Budgets
    upstream: Upstream
    quota: Quota | None
    capture: Capture | None = None

    @property
    def is_counted(self) -> bool:
        """If not, its chat requests are relayed unread, like any other."""
        return self.budgets.base.mode != "off" or self.budgets.vary or bool(self.quota or self.capture)

    @property
    def is_only_watched(self) -> bool:
        """Whether nothing is enforced on it, so that a request which cannot be read may still pass."""
        budgets = [self.budgets.base, *(budget for _, budget in self.budgets.by_pattern())]
        return not self.quota and all(budget.mode != "enforce" for budget in budgets)

    def may_relay(self, method: str, route: Route) -> bool:
        """What is only relayed is not counted, so it could spend a quota or a gateway-held key unseen."""
        guarded = self.quota is not None or self.upstream.holds_key
        return not guarded or bool(self.upstream.open_routes.fullmatch(f"{method.lower()} {route.client_path}"))


class Snapshot:
    def __init__(self, config: Config) -> None:
        """Raises ConfigError. It loads tokenizers, so a running server calls it in a thread."""
        self.config = config
        self.server = server = config.server
        variable = server.quota_store_password_env
        self.store_password = secret(variable, "server.quota_store_password_env") if variable else None
        upstreams = {name: Upstream(name, upstream) for name, upstream in config.upstreams.items()}
        self.tenants: dict[str, Tenant] = {}
        for name, budgets in all_budgets(config).items():
            own = config.tenants.get(name)
            if upstream := upstreams.get(own.upstream if own else DEFAULT):
                quota = own.quota if own and own.quota.binds else None
                self.tenants[name] = Tenant(name, budgets, upstream, quota, own.capture if own else None)
            elif own or not config.requires_tenant:
                raise ConfigError("there is no default upstream; pass --upstream URL, or set upstreams.default.url")
        self._by_key = {digest: self.tenants[name] for name, own in config.tenants.items() for digest in own.key_sha256}
        self._unknown_caller = self.tenants[DEFAULT] if config.serves_unknown_callers else None
        load_tokenizers(config)

    def identify(self, request: web.BaseRequest) -> Tenant | None:
        """None for a caller that is not served. A key outranks the tenant header."""
        headers = request.headers
        if self._by_key:
            for name in KEY_HEADERS:
                for value in headers.getall(name, ()):
                    if tenant := self._by_key.get(digest_of(key_in(value))):
                        return tenant
        if self.server.tenant_header:
            # Two values mean that the peer passed on its client's beside its own, so neither is believed.
            names = headers.getall(self.server.tenant_header, ())
            if len(names) == 1 and names[0] in self.config.tenants and self._trusts(request.remote):
                return self.tenants[names[0]]
        return self._unknown_caller

    def _trusts(self, remote: str | None) -> bool:
        if not remote:  # a Unix socket
            return False
        address = ipaddress.ip_address(remote)
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self.server.trusted_peers)
