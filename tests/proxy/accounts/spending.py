"""A tenant with a quota, and requests that spend it."""

import asyncio
import functools
from collections import Counter

import redis

from gateway.proxy.accounts.ledger.base import Sums
from gateway.proxy.accounts.periods import day_of, this_minute
from tests.support.requests import bearer, chat, say, tenant, words
from tests.support.upstream import COMPLETION, answer

ACME = bearer("gw-acme")
THOUSAND = chat(say("user", words(983)), max_tokens=10)  # 990 tokens of prompt, and the cap
BILLED = answer(COMPLETION | {"usage": {"prompt_tokens": 990, "completion_tokens": 10}})


def acme(**quota):
    return {"acme": tenant("gw-acme", quota=quota)}


async def rush(gateways, count):
    sending = [gateways[number % len(gateways)].send(THOUSAND, headers=ACME) for number in range(count)]
    return Counter(response.status for response in await asyncio.gather(*sending))


def stored(url, **options):
    """The day's tokens under the key that 0.1.0 used."""
    with redis.Redis.from_url(url, **options) as store:
        return [int(store.get(key)) for key in store.keys("gateway:quota:{acme}:day:*[0-9]")]


def used(gateway):
    return gateway.metric("gateway_quota_used_tokens", tenant="acme", period="day")


def recorded(ledger):
    """The sums of this month."""
    today = day_of(this_minute())
    return functools.reduce(Sums.plus, [sums for *_, sums in ledger.rows(today.replace(day=1), today)], Sums())
