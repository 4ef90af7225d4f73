"""What a log's prompts cost, as they came and as fitted."""

import contextlib
import sqlite3
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from gateway.cli.logs import LoggedRequest
from gateway.cli.replay.prompt_cache import Footprint, PromptCache, footprint
from gateway.config.models import Config
from gateway.errors import ConfigError
from gateway.fitting.model_budget import model_budget
from gateway.fitting.trial import Trial
from gateway.prices import Price, Prices
from gateway.tokens.families import family_of
from gateway.wire import text_or_none


class Bill(Struct):
    usd: float = 0
    tokens: int = 0
    cached: int = 0

    def add(self, other: Bill) -> None:
        self.usd += other.usd
        self.tokens += other.tokens
        self.cached += other.cached


class _Row(Struct, array_like=True):
    tenant: int
    price: int
    before: Footprint
    after: Footprint | None  # None where it is the same


class Bills:
    """A cache depends on the order of requests, and many exports have the newest first.

    So the prompts' footprints wait in a temporary database, which sorts them in a fixed amount of memory.
    """

    def __init__(self, config: Config) -> None:
        self._prices = Prices(config.prices)
        self._numbers: dict[Price, int] = {}
        self._tenants: dict[str, int] = {}
        self._time = 0.0
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE prompts (time REAL, row BLOB)")

    def close(self) -> None:
        self._database.close()

    def add(self, tenant: str, url: str, request: LoggedRequest, trial: Trial) -> bool:
        """Gives whether the model has a price. `url` is that of the tenant's upstream."""
        model, report = trial.likely_model or "", trial.report
        tier = text_or_none(request.body.get("service_tier")) or ""
        price = self._prices.of(trial.model or "", url, tier)
        if not price.is_known:  # for a deployment without a price, a forecast may go by the body's model
            price = self._prices.of(model, url, tier)
        if not price.is_known:
            return False
        api, meter = trial.api, model_budget(trial.budget, family_of(model)).meter
        before = footprint(api.read(request.body, meter), api, model, tenant, report.tokens.before)
        after = None
        if report.reasons() or report.repairs:
            after = footprint(api.read(report.request, meter), api, model, tenant, report.tokens.after)
        numbers = (
            self._tenants.setdefault(tenant, len(self._tenants)),
            self._numbers.setdefault(price, len(self._numbers)),
        )
        self._time = request.time or self._time  # without a time, a request follows the one before it at once
        with _disk():
            self._database.execute(
                "INSERT INTO prompts VALUES (?, ?)", (self._time, _encode(_Row(*numbers, before, after)))
            )
        return True

    def by_tenant(self) -> dict[str, tuple[Bill, Bill]]:
        prices, caches = list(self._numbers), (PromptCache(), PromptCache())
        bills = [(Bill(), Bill()) for _ in self._tenants]
        with _disk():
            for time, data in self._database.execute("SELECT time, row FROM prompts ORDER BY time, rowid"):
                row = _decode(data)
                for bill, cache, prompt in zip(
                    bills[row.tenant], caches, (row.before, row.after or row.before), strict=True
                ):
                    usage = cache.bill(prompt, time)
                    bill.add(Bill(prices[row.price].cost(usage), usage.prompt, usage.cached))
        return dict(zip(self._tenants, bills, strict=True))


@contextlib.contextmanager
def _disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise ConfigError(f"cannot write a temporary file: {error}; set TMPDIR to a folder with room") from None


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Row).decode
