"""The ledger in a Redis or Valkey, or a cluster of them, which replicas share.

All of a tenant's keys have its name in braces, so that a cluster keeps them together:

    gateway:quota:{TENANT}:UNIT:ENDS[:usd]    what was spent in a period; 0.1.0 wrote those without `:usd` too
    gateway:quota:{TENANT}:held               what each replica has reserved, and until when
    gateway:quota:{TENANT}:posted:REPLICA     the number of that replica's last posting
    gateway:usage:1:{TENANT}:MONTH            the sums, by day, tenant, model and name; the 1 is their format
"""

import contextlib
import math
import secrets
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from gateway.errors import ConfigError
from gateway.proxy.accounts.ledger.base import Balance, Ledger, LedgerError, Posting, Sums
from gateway.proxy.accounts.periods import Period

_TIMEOUT_SECONDS = 1  # of the socket, in a thread, so a busy event loop adds nothing to it
_GRACE_SECONDS = 120  # a counter outlives its period by this, for replicas whose clocks lag
_HOLD_SECONDS = 30  # after which the reservations of a replica that was killed are free
_PROBE_KEY = "gateway:quota:probe"

# Runs the commands unless it has seen this number. Gives the counters, and what the other replicas hold.
_POST = f"""
local replica, number, commands, held, counters = unpack(ARGV)
if tonumber(number) > tonumber(redis.call('GET', KEYS[1]) or 0) then
  redis.call('SET', KEYS[1], number, 'EX', 86400)
  for _, command in ipairs(cjson.decode(commands)) do redis.call(unpack(command)) end
end
local now = tonumber(redis.call('TIME')[1])
redis.call('HSET', KEYS[2], replica, (now + {_HOLD_SECONDS}) .. ' ' .. held)
redis.call('EXPIRE', KEYS[2], {_HOLD_SECONDS})
local all, others = redis.call('HGETALL', KEYS[2]), {{}}
for i = 1, #all, 2 do
  local ends, theirs = string.match(all[i + 1], '(%d+) (.*)')
  if tonumber(ends) < now then redis.call('HDEL', KEYS[2], all[i])
  elseif all[i] ~= replica then table.insert(others, theirs) end
end
return {{redis.call('MGET', unpack(KEYS, 3, 2 + counters)), others}}
"""


class QuotaStore(Ledger):
    name = "quota_store"
    is_shared = True

    def __init__(self, url: str, password: str | None) -> None:
        self.address = (url, password)
        self._url = url
        self._options: dict[str, Any] = {
            "socket_timeout": _TIMEOUT_SECONDS,
            "socket_connect_timeout": _TIMEOUT_SECONDS,
            # Once, for a connection that the store has closed meanwhile.
            "retry": Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
            **({"password": password} if password else {}),
        }
        self._replica = secrets.token_hex(8)
        self._client: Any = None
        try:
            # Without connecting, this shows an unknown option now and not in every request.
            redis.ConnectionPool.from_url(url, **self._options).make_connection()
        except ValueError, TypeError, redis.RedisError:
            raise ConfigError("server.quota_store: an option after the URL's `?` is not valid; remove it") from None

    def post(self, postings: Sequence[Posting]) -> list[dict[Period, Balance]]:
        with self._connected() as client:
            if not postings:
                # This sets nothing. Unlike a ping, it fails on a store that is full or read-only.
                client.set(_PROBE_KEY, 0, xx=True)
                return []
            with client.pipeline(transaction=False) as batch:
                for posting in postings:
                    batch.execute_command("EVAL", _POST, *self._arguments(posting))
                return list(map(_balances, postings, batch.execute()))

    def rows(self, first: date, last: date) -> Iterator[tuple[str, str, Sums]]:
        with self._connected() as client:
            for key in set(client.scan_iter(_usage_key("*", first), count=1000)):
                for field, value in client.hgetall(key).items():
                    day, tenant, model, name = msgspec.json.decode(field)
                    if first.day <= day <= last.day and name in Sums._fields:
                        yield tenant, model, Sums(**{name: int(value)})

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            self._client = self._client or self._connect()
            yield self._client
        except (redis.RedisError, RedisClusterException, OSError) as error:
            self.close()  # a cluster's nodes may have moved, and the URL still leads to one
            # The error's own text may quote the URL.
            raise LedgerError(f"cannot use server.quota_store: {type(error).__name__}") from None

    def _connect(self) -> Any:
        with redis.Redis.from_url(self._url, **self._options) as node:
            try:
                node.execute_command("CLUSTER", "SLOTS")
            except redis.ResponseError:
                return redis.Redis.from_url(self._url, **self._options)
        return redis.RedisCluster.from_url(self._url, **self._options)

    def _arguments(self, posting: Posting) -> list[str | bytes | int]:
        tenant = posting.tenant
        commands: list[tuple[str, ...]] = []
        for period, spent in posting.spent.items():
            key, lifetime = _counter_key(tenant, period), math.ceil(period.seconds_left()) + _GRACE_SECONDS
            commands += [("INCRBY", key, str(spent)), ("EXPIRE", key, str(lifetime))]
        for (day, model), sums in posting.rows.items():
            key = _usage_key(tenant, day)
            for name, value in zip(Sums._fields, sums, strict=True):
                if value:
                    commands.append(("HINCRBY", key, _json((day.day, tenant, model, name)).decode(), str(value)))
        counters = {_counter_key(tenant, period): held for period, held in posting.held.items()}
        keys = [_quota_key(tenant, f"posted:{self._replica}"), _quota_key(tenant, "held"), *counters]
        keys += {command[1] for command in commands}.difference(counters)
        held = _json({key: amount for key, amount in counters.items() if amount})
        return [len(keys), *keys, self._replica, posting.number, _json(commands), held, len(counters)]


def _balances(posting: Posting, answer: Any) -> dict[Period, Balance]:
    counters, others = answer[0], [msgspec.json.decode(each) for each in answer[1]]
    return {
        period: Balance(
            max(int(spent or 0), 0), sum([held.get(_counter_key(posting.tenant, period), 0) for held in others])
        )
        for period, spent in zip(posting.held, counters, strict=True)
    }


def _counter_key(tenant: str, period: Period) -> str:
    return _quota_key(tenant, f"{period.unit}:{period.ends}{':usd' * (period.measure == 'usd')}")


def _quota_key(tenant: str, rest: str) -> str:
    return f"gateway:quota:{{{tenant}}}:{rest}"


def _usage_key(tenant: str, day: date) -> str:
    return f"gateway:usage:1:{{{tenant}}}:{day.year}-{day.month:02}"


_json = msgspec.json.encode
