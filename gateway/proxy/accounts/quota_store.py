"""Quota counters that replicas share in Redis or Valkey."""

import asyncio
import contextlib
import math
from typing import Any

import redis.asyncio as redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from gateway.errors import ConfigError
from gateway.proxy.accounts.log import Log
from gateway.proxy.accounts.periods import Period

_TIMEOUT_SECONDS = 1
_PROBE_SECONDS = 1
_GRACE_SECONDS = 120  # a counter outlives its period by this, for replicas whose clocks lag
_CONNECTIONS = 16
_PROBE_KEY = "gateway:quota:probe"

# ARGV: the tokens, then each key's limit and lifetime. Gives the counts as they were.
_RESERVE = """
local tokens, used, fits = tonumber(ARGV[1]), {}, true
for i, key in ipairs(KEYS) do
  used[i] = math.max(tonumber(redis.call('GET', key) or 0), 0)
  fits = fits and used[i] + tokens <= tonumber(ARGV[2 * i])
end
if fits then
  for i, key in ipairs(KEYS) do
    redis.call('SET', key, string.format('%d', used[i] + tokens), 'EX', ARGV[2 * i + 1])
  end
end
return used
"""


class QuotaStore:
    """While it is down no request waits for it. What was spent meanwhile is added when it is back."""

    def __init__(self, url: str, password: str | None, log: Log) -> None:
        self._client = _client(url, password)
        self._reserve = self._client.register_script(_RESERVE)
        self._log = log
        self._owed: dict[Period, int] = {}
        self._owing = asyncio.Event()
        self.up = True
        self._keeper = asyncio.create_task(self._keep())

    async def reserve(self, limits: dict[Period, int], tokens: int) -> list[int] | None:
        """Adds `tokens` if every limit allows. Gives the counts before that, or None when the store is down."""
        arguments = [tokens, *(value for period, limit in limits.items() for value in (limit, _lifetime(period)))]
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                used: list[int] = await self._reserve(keys=[_key(period) for period in limits], args=arguments)
        except (redis.RedisError, OSError) as error:
            self._set_state(error)
            return None
        return used

    def add_later(self, period: Period, tokens: int) -> None:
        self._owed[period] = self._owed.get(period, 0) + tokens
        if self.up:
            self._owing.set()

    async def close(self) -> None:
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
        if self._owed:
            await self._pay()
        await self._client.aclose()

    async def _keep(self) -> None:
        while True:
            await self._pay()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_PROBE_SECONDS):
                    await self._owing.wait()

    async def _pay(self) -> None:
        """Sends all settlements at once, and so also learns whether the store is up."""
        self._owing.clear()
        owed, self._owed = {period: tokens for period, tokens in self._owed.items() if period.seconds_left()}, {}
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS), self._client.pipeline(transaction=False) as batch:
                if not (self.up and owed):
                    # This sets nothing. Unlike a ping, it fails on a store that is full or read-only.
                    await self._client.set(_PROBE_KEY, 0, xx=True)
                for period, tokens in owed.items():
                    batch.incrby(_key(period), tokens)
                    batch.expire(_key(period), _lifetime(period))
                # From here they may have arrived, and a second sending would count them twice.
                owed = {}
                await batch.execute()
        except (redis.RedisError, OSError) as error:
            self._set_state(error)
        else:
            self._set_state(None)
        finally:
            for period, tokens in owed.items():
                self.add_later(period, tokens)

    def _set_state(self, error: Exception | None) -> None:
        if self.up != (error is None):
            self.up = error is None
            self._log.write({"event": "quota_store", "up": self.up, "error": error and type(error).__name__})


def _client(url: str, password: str | None) -> redis.Redis:
    options: dict[str, Any] = {"password": password} if password else {}
    try:
        # A reservation is not idempotent, so nothing is sent twice.
        pool = redis.BlockingConnectionPool.from_url(
            url, max_connections=_CONNECTIONS, retry=Retry(NoBackoff(), 0), **options
        )
        # Without connecting, this shows an unknown option now and not in every request.
        pool.make_connection()  # type: ignore[no-untyped-call]
    except ValueError, TypeError, redis.RedisError:
        raise ConfigError("server.quota_store: an option after the URL's `?` is not valid; remove it") from None
    return redis.Redis.from_pool(pool)


def _key(period: Period) -> str:
    return f"gateway:quota:{{{period.tenant}}}:{period.unit}:{period.ends}"


def _lifetime(period: Period) -> int:
    return math.ceil(period.seconds_left()) + _GRACE_SECONDS
