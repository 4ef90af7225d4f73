"""The mends that worked, so that the next requests need not fail first."""

import zlib
from collections.abc import Mapping
from time import monotonic

from msgspec import Struct
from msgspec.structs import replace

from gateway.fitting.mends import NO_MENDS, Mends
from gateway.wire import Json

MOST_MENDS = 256  # for each upstream
KEPT_SECONDS = 3600  # a server may have been started again with a larger window, or learned a field
_LONGEST_NAME = 256


class MendScope(Struct, frozen=True, gc=False):
    """The requests that a mend holds for."""

    api: str
    model: str
    # A request may be refused its cap for another of its own keys. So a mend that leaves no cap holds only for the
    # same tenant's requests with the same keys, and nobody can lift another's cap.
    tenant: str | None = None
    keys: int = 0

    def widened(self) -> MendScope:
        return MendScope(self.api, self.model)


Known = Mapping[MendScope, Mends]  # of one upstream
NOTHING_KNOWN: Known = {}


def scope_of(body: Json, api: str, model: str | None, tenant: str) -> MendScope:
    return MendScope(api, (model or "")[:_LONGEST_NAME], tenant, zlib.crc32(",".join(body).encode(errors="replace")))


def mends_for(scope: MendScope, known: Known) -> Mends:
    return known.get(scope) or known.get(scope.widened(), NO_MENDS) if known else NO_MENDS


class Learned:
    """What `known` gave is never changed, so a thread or another process may read it."""

    def __init__(self) -> None:
        self._known: dict[str, Known] = {}
        self._expiries: dict[str, dict[MendScope, float]] = {}  # the earliest first

    def known(self, upstream: str) -> Known:
        if not (expiries := self._expiries.get(upstream)):
            return NOTHING_KNOWN
        if next(iter(expiries.values())) <= monotonic():
            self._keep(upstream, self._known[upstream])
        return self._known[upstream]

    def remember(self, upstream: str, scope: MendScope, mends: Mends) -> bool:
        """False if there was nothing new in `mends` that outlasts the request."""
        mends, known = replace(mends, overflowed=False), self.known(upstream)
        if mends == mends_for(scope, known):
            return False
        scope = scope if mends.uncapped else scope.widened()
        expiries = self._expiries.setdefault(upstream, {})
        expiries.pop(scope, None)
        expiries[scope] = monotonic() + KEPT_SECONDS
        self._keep(upstream, {**known, scope: mends})
        return True

    def _keep(self, upstream: str, known: Known) -> None:
        now = monotonic()
        newest = list(self._expiries[upstream].items())[-MOST_MENDS:]
        self._expiries[upstream] = {scope: expiry for scope, expiry in newest if expiry > now}
        self._known[upstream] = {scope: known[scope] for scope in self._expiries[upstream]}
