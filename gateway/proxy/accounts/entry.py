"""One request's record, which each phase adds to and the accounts read once at the end."""

from aiohttp import web
from msgspec import Struct

from gateway.apis.base.api import Dialect
from gateway.proxy.accounts.quota import Reservation
from gateway.proxy.prepare import Summary
from gateway.proxy.tenants.snapshot import Snapshot, Tenant
from gateway.proxy.upstream.usage import UsageReader

CLIENT_LEFT = 499  # nginx's status for it


class Call(Struct):
    snapshot: Snapshot
    began: float
    tenant: Tenant | None = None
    dialect: Dialect | None = None
    outcome: str = "refused"
    status: int = CLIENT_LEFT
    error: str | None = None
    summary: Summary | None = None
    told: dict[str, str] = {}  # the x-budget headers
    reservation: Reservation | None = None
    forwarded: bool = False
    first_byte_seconds: float | None = None
    upstream_request_id: str | None = None
    usage: UsageReader | None = None
    response: web.StreamResponse | None = None  # once the client has seen a byte
    complete: bool = False
