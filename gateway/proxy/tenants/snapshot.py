"""A config made ready to serve. A request keeps the snapshot that it started with, and a reload swaps it whole."""

import ipaddress

from aiohttp import web
from msgspec.structs import replace

from gateway.config.layers import all_budgets
from gateway.config.models import DEFAULT, Config, TenantConfig
from gateway.errors import ConfigError
from gateway.fitting.model_budget import load_tokenizers
from gateway.keys import digest_of
from gateway.prices import Prices, load_list
from gateway.proxy.http.browsers import is_preflight
from gateway.proxy.http.headers import KEY_HEADERS, key_in
from gateway.proxy.http.routes import keys_in_query
from gateway.proxy.tenants.tenant import Tenant, tenant_of
from gateway.proxy.upstream.provider import Upstream


class Snapshot:
    def __init__(self, config: Config) -> None:
        """Raises ConfigError. It loads tokenizers, so a running server calls it in a thread."""
        self.config = config
        self.server = server = config.server
        upstreams = {name: Upstream(name, upstream) for name, upstream in config.upstreams.items()}
        prices, is_recorded = Prices(config.prices), bool(config.usage_file or server.quota_store)
        self.tenants: dict[str, Tenant] = {}
        for name, budgets in all_budgets(config).items():
            own = config.tenants.get(name) or TenantConfig()
            if upstreams.keys() >= set(own.upstreams.values()):
                self.tenants[name] = tenant_of(name, own, budgets, upstreams, prices, is_recorded)
            elif isinstance(own.upstream, dict):
                raise ConfigError(f"tenants.{name}.upstream: add `default: NAME` to it for the other APIs and routes")
            elif name in config.tenants or not config.requires_tenant:
                raise ConfigError("there is no default upstream; pass --upstream URL, or set upstreams.default.url")
        self._by_key = {digest: self.tenants[name] for name, own in config.tenants.items() for digest in own.key_sha256}
        self._unknown_caller = self.tenants[DEFAULT] if config.serves_unknown_callers else None
        self._browser = _for_preflights(self.tenants)
        load_tokenizers(config)
        load_list()

    def identify(self, request: web.BaseRequest) -> Tenant | None:
        """None for a caller that is not served. A key outranks the tenant header."""
        headers = request.headers
        if self._by_key:
            for name in KEY_HEADERS:
                for value in headers.getall(name, ()):
                    if tenant := self._by_key.get(digest_of(key_in(value))):
                        return tenant
            for key in keys_in_query(request.raw_path):
                if tenant := self._by_key.get(digest_of(key)):
                    return tenant
        if self.server.tenant_header:
            # Two values mean that the peer passed on its client's beside its own, so neither is believed.
            names = headers.getall(self.server.tenant_header, ())
            if len(names) == 1 and names[0] in self.config.tenants and self._trusts(request.remote):
                return self.tenants[names[0]]
        return self._browser if is_preflight(request) else self._unknown_caller

    def _trusts(self, remote: str | None) -> bool:
        if not remote:  # a Unix socket
            return False
        address = ipaddress.ip_address(remote)
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self.server.trusted_peers)


def _for_preflights(tenants: dict[str, Tenant]) -> Tenant | None:
    """A preflight has no key, so it goes to any tenant's upstream for its API, and else to the default one."""
    usual = tenants.get(DEFAULT) or next(iter(tenants.values()), None)
    if usual is None:
        return None
    nobody = replace(usual, name="unknown", quota=None, capture=None, is_recorded=False, by_api={})
    upstreams = {api: each.upstream for tenant in tenants.values() for api, each in tenant.by_api.items()}
    return replace(nobody, by_api={api: replace(nobody, upstream=upstream) for api, upstream in upstreams.items()})
