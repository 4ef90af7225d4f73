"""The config file's shape."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gateway.config.budget import BudgetKeys
from gateway.config.capture import Capture
from gateway.config.values import (
    AnyCase,
    Count,
    Dollars,
    Listed,
    Positive,
    Seconds,
    Section,
    beside_config,
    existing_file,
)

DEFAULT = "default"  # the name of the upstream, and of the tenant, that applies when no other does
API_NAMES = ("chat", "responses", "messages", "gemini", "ollama")


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.strip().rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("write HOST:PORT, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)


def _address(address: Any) -> Any:
    host_and_port(str(address))
    return address


def _sha256(digest: Any) -> str:
    if not isinstance(digest, str) or not re.fullmatch(r"[0-9a-f]{64}", digest := digest.strip().lower()):
        raise ValueError("write the key's SHA-256 as 64 hex digits, never the key itself; `gateway key` prints both")
    return digest


def _route(route: str) -> str:
    if not re.fullmatch(r"([A-Za-z]+ +)?[/*]\S*", route):
        raise ValueError("write a path with an optional method, such as `POST /v1/embeddings` or `/v1/files/*`")
    return route


def _as_written(network: Any) -> str:
    """Or a bare number would pass for an address."""
    return str(network)


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("write the name of an environment variable, such as OPENAI_API_KEY, and not its value")
    return name


def _upstream_names(names: Any) -> Any:
    if isinstance(names, dict):
        names = {str(api).strip().lower(): name for api, name in names.items()}
        if unknown := names.keys() - {*API_NAMES, DEFAULT}:
            raise ValueError(f"`{min(unknown)[:20]}` is no API; write {', '.join(API_NAMES)} or {DEFAULT}")
    if not all(isinstance(name, str) for name in (names.values() if isinstance(names, dict) else [names])):
        raise ValueError("write a name under upstreams, or one for each API, such as {messages: claude}")
    return names


def _url_parts(url: str) -> SplitResult:
    """Of an empty URL where it is malformed: urllib's own message would quote a password."""
    try:
        parts = urlsplit(url)
        (parts.hostname or "").encode("idna")  # as the resolver will
        return parts if parts.port != 0 and url.isprintable() and not set(url) & set(" \\") else urlsplit("")
    except ValueError:
        return urlsplit("")


Address = Annotated[str, BeforeValidator(_address)]
Variable = Annotated[str, AfterValidator(_variable)]
ByModel = dict[str, BudgetKeys]


class Server(Section):
    listen: Address = "127.0.0.1:8080"
    """Where applications connect. A change takes a restart."""
    admin_listen: Address = "127.0.0.1:8081"
    """`/metrics`, `/healthz`, `/readyz` and the explain page. Keep it private. A change takes a restart."""
    max_body_bytes: Positive = 64 * 2**20
    """The largest chat request, after decompression."""
    max_buffered_bytes: Positive = 128 * 2**20
    """The total size of the chat requests over 512 KiB that are in memory at once. Further ones wait, or get 503."""
    max_requests: Positive = 4096
    """The requests in flight at once, streams included. Further ones wait, or get 503."""
    tenant_header: str | None = None
    """A header that holds a tenant's name. It is believed only from `trusted_peers`, and never forwarded."""
    trusted_peers: Annotated[tuple[Annotated[IPvAnyNetwork, BeforeValidator(_as_written)], ...], Listed] = ()
    """The networks, as CIDRs, whose `tenant_header` is believed."""
    require_tenant: bool | None = None
    """Whether an unknown caller gets 401 or is the tenant `default`. True once any tenant has a quota."""
    shutdown_seconds: float = Field(default=30, ge=0, allow_inf_nan=False)
    """On SIGTERM, `/readyz` fails and live answers get this long to finish."""
    usage_file: Annotated[str, Field(min_length=1)] | None = None
    """The SQLite file that keeps what is spent, unless there is a `quota_store`. Once there are tenants, the default is
    `usage.db` beside the config, or in the folder that the environment variable `GATEWAY_STATE_DIR` names."""
    quota_store: str | None = None
    """The `redis://`, `rediss://` or `unix://` URL of a Redis or Valkey in which replicas keep and share spending."""
    quota_store_password_env: Variable | None = None
    """The environment variable that holds the quota store's password."""

    @field_validator("quota_store")
    @classmethod
    def _store_url(cls, url: str | None) -> str | None:
        if url is not None and _url_parts(url).scheme not in ("redis", "rediss", "unix"):
            raise ValueError("write a URL such as redis://127.0.0.1:6379; Valkey takes the same")
        return url


class UpstreamConfig(Section):
    url: str
    """The provider's base URL, with or without `/v1`."""
    api_key_env: Variable | None = None
    """The environment variable that holds the provider's key. With one, only known tenants are served."""
    api_key_header: Annotated[Literal["auto", "authorization", "x-api-key", "x-goog-api-key", "api-key"], AnyCase] = (
        "auto"
    )
    """Where that key is sent. `auto`: `x-api-key` for Anthropic, `x-goog-api-key` for Gemini, `api-key` for Azure, and
    else as a bearer token."""
    open_routes: Annotated[tuple[Annotated[str, AfterValidator(_route)], ...], Listed] = ()
    """More routes for tenants with a quota or a gateway-held key, such as `POST /v1/embeddings` or `/v1/files/*`.
    What they spend is not counted."""
    ca_file: str | None = None
    """A PEM file of certificate authorities to trust in place of the system's."""
    connect_timeout_seconds: Seconds = 10
    """The time to reach the upstream."""
    idle_timeout_seconds: Seconds = 600
    """The longest silence from the upstream. A live stream has no time limit."""

    @field_validator("url")
    @classmethod
    def _base_url(cls, url: str) -> str:
        parts = _url_parts(url := url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("write a URL such as https://api.openai.com or http://127.0.0.1:8000")
        if parts.query or parts.fragment or parts.username is not None:
            raise ValueError("write the URL without a query or a password: clients send those, or set api_key_env")
        return url

    @field_validator("ca_file")
    @classmethod
    def _beside_the_config(cls, path: str | None, info: ValidationInfo) -> str | None:
        return None if path is None else existing_file(path, info, "the path of a PEM file")


class PriceConfig(Section):
    """Each price is in US dollars for a million tokens."""

    input: Dollars
    """Prompt tokens that the provider's cache has no part in."""
    output: Dollars
    """Reply tokens, with reasoning."""
    cache_read: Dollars | None = None
    """Prompt tokens that are read from the provider's cache. By default they cost `input`."""
    cache_write: Dollars | None = None
    """Prompt tokens that are written to that cache. By default they cost `input`."""
    cache_write_1h: Dollars | None = None
    """Those that are written for an hour. By default they cost `cache_write`."""


class Quota(Section):
    tokens_per_minute: Count | None = None
    """Prompt and reply tokens in each minute of the clock."""
    tokens_per_day: Count | None = None
    """The same in each UTC day."""
    tokens_per_month: Count | None = None
    """The same in each UTC month."""
    usd_per_day: Dollars | None = None
    """US dollars in each UTC day. With a quota in dollars, a model with no price is refused."""
    usd_per_month: Dollars | None = None
    """The same in each UTC month."""

    @property
    def is_in_dollars(self) -> bool:
        return self.usd_per_day is not None or self.usd_per_month is not None

    @property
    def needs_ledger(self) -> bool:
        """Whether too much would be lost if a restart forgot what is spent."""
        return self.is_in_dollars or self.tokens_per_month is not None

    @property
    def binds(self) -> bool:
        return self.needs_ledger or self.tokens_per_minute is not None or self.tokens_per_day is not None


class TenantConfig(Section):
    key_sha256: Annotated[tuple[Annotated[str, BeforeValidator(_sha256)], ...], Listed] = ()
    """The SHA-256 of each key that the tenant sends in `Authorization: Bearer`, `x-api-key`, `x-goog-api-key`,
    `api-key` or `?key=`."""
    upstream: Annotated[str | dict[str, str], BeforeValidator(_upstream_names)] = DEFAULT
    """A name under `upstreams`, or one for each API, such as `{messages: claude}`. The other APIs go to `default`."""
    allowed_models: Annotated[tuple[str, ...], Listed] | None = None
    """Patterns such as `gpt-4o*`. A request for any other model gets 403."""
    chat: BudgetKeys = BudgetKeys()
    """Overrides the top-level `chat` and `models`."""
    models: ByModel = Field(default_factory=dict)
    """The first pattern that matches the model overrides the tenant's `chat`."""
    quota: Quota = Quota()
    """What the tenant may spend."""
    capture: Capture | None = None
    """Keeps the tenant's requests, prompts included, in a file for `replay` and `explain --id`."""

    @property
    def upstreams(self) -> dict[str, str]:
        """By API, and under `default` for the rest."""
        return {DEFAULT: self.upstream} if isinstance(self.upstream, str) else {DEFAULT: DEFAULT, **self.upstream}


class Config(Section):
    server: Server = Server()
    """Ports, limits, and how callers are recognised."""
    upstreams: dict[str, UpstreamConfig] = Field(default_factory=dict)
    """The providers, by name. `default` serves every tenant that names no other."""
    chat: BudgetKeys = BudgetKeys()
    """The budget for every API."""
    models: ByModel = Field(default_factory=dict)
    """The first pattern, such as `llama*`, that matches the request's model overrides `chat`."""
    prices: dict[str, PriceConfig] = Field(default_factory=dict)
    """The first pattern that matches the request's model sets its price. Other models cost their list price."""
    tenants: dict[str, TenantConfig] = Field(default_factory=dict)
    """The callers, by name. One named `default` holds the settings for unknown callers."""

    _folder: Path | None = PrivateAttr(None)  # of its file

    @property
    def needs_usage_file(self) -> bool:
        """Whether the gateway must not serve without it."""
        needed = self.server.usage_file or any(tenant.quota.needs_ledger for tenant in self.tenants.values())
        return bool(needed) and not self.server.quota_store

    @property
    def usage_file(self) -> Path | None:
        """A config that came from no file gets one only where it needs it."""
        if self.server.quota_store or not (self.needs_usage_file or (self.tenants and self._folder)):
            return None
        default = Path(os.environ.get("GATEWAY_STATE_DIR", ""), "usage.db")
        return beside_config(self._folder, self.server.usage_file or default)

    @property
    def requires_tenant(self) -> bool:
        if self.server.require_tenant is not None:
            return self.server.require_tenant
        return any(tenant.quota.binds for tenant in self.tenants.values())

    @property
    def serves_unknown_callers(self) -> bool:
        """Never with a provider's key that the gateway holds."""
        names = self.tenants.get(DEFAULT, TenantConfig()).upstreams.values()
        holds_key = any(self.upstreams[name].api_key_env for name in names if name in self.upstreams)
        return not (self.requires_tenant or holds_key)

    @model_validator(mode="after")
    def _remember_the_folder(self, info: ValidationInfo) -> Self:
        self._folder = self._folder or info.context
        return self

    @model_validator(mode="after")
    def _tenants_are_distinct_and_served(self) -> Self:
        owners: dict[str, str] = {}
        for name, tenant in self.tenants.items():
            if unknown := set(tenant.upstreams.values()) - {DEFAULT, *self.upstreams}:
                raise ValueError(f"tenants.{name}.upstream: add `{min(unknown)}` under upstreams, or name another")
            for digest in tenant.key_sha256:
                if owners.setdefault(digest, name) != name:
                    raise ValueError(f"tenants.{name}.key_sha256: {owners[digest]} has that key; give each its own")
        return self
