"""Quotas: admission reserves what a request can cost, and its charge then takes the reservation's place."""

import math

from msgspec import Struct

from gateway.apis.base.api import Usage
from gateway.errors import Rejection
from gateway.prices import Price
from gateway.proxy.accounts.account import Account, Count, Moment
from gateway.proxy.accounts.books import Books
from gateway.proxy.accounts.periods import NANO, Period

_SHORT_WAIT_SECONDS = 2
# Each coding agent and SDK heeds another of these, or would sleep until midnight.
_FINAL = {"x-should-retry": "false", "retry-after-ms": "0"}


class Reservation(Struct, frozen=True):
    moment: Moment
    price: Price
    usage: Usage
    holds: list[tuple[Count, int, int]]  # each count, its limit, and what is held of it

    def release(self) -> None:
        for count, _, amount in self.holds:
            count.held -= amount


def reservation_for(moment: Moment, price: Price, prompt: int, replies: int, own_cap: bool) -> Reservation:
    """`replies` are all their tokens. It is not yet held."""
    if not own_cap:  # the client did not ask for so long a reply, and must not be refused for it
        per_token = price.rates(prompt).output * NANO / 1e6
        for count, limit in moment.limits:
            if each := per_token if count.period.measure == "usd" else 1:
                replies = min(replies, int(limit // 4 // each))
    usage = Usage(prompt, completion=replies)
    tokens, nanos = prompt + replies, round(price.cost(usage) * NANO)
    holds = [(count, limit, nanos if count.period.measure == "usd" else tokens) for count, limit in moment.limits]
    return Reservation(moment, price, usage, holds)


async def hold(reservation: Reservation, account: Account, books: Books) -> None:
    """Raises Rejection.

    A replica tells the store what it asks for before it reads what the others hold. So of two that ask at once, one
    sees the other, and the quota holds without the store deciding anything.
    """
    holds = reservation.holds
    for count, limit, amount in holds:
        if amount > limit:
            raise _too_large(count.period, limit, amount)
    if books.must_ask and any([count.spent + amount > limit for count, limit, amount in holds]):
        await books.consult(account)  # without asking for room, which it would take from other replicas in vain
        _check_spent(reservation)
    if books.must_ask:
        for count, _, amount in holds:
            count.asked += amount
        try:
            await books.consult(account)
            _check_room(reservation)
        except BaseException:
            books.note(account, urgent=True)
            raise
        finally:
            for count, _, amount in holds:
                count.asked -= amount
    else:
        _check_room(reservation)
    for count, _, amount in holds:
        count.held += amount


def _check_room(reservation: Reservation) -> None:
    for count, limit, amount in reservation.holds:
        if count.used + amount > limit:
            _check_spent(reservation)
            wait = min(_seconds_left(count.period), _SHORT_WAIT_SECONDS)
            quota = f"{_written(count.period, limit)} {count.period.key}"
            raise _wait(f"What is left of the quota of {quota} is reserved for requests in flight.", wait)


def _check_spent(reservation: Reservation) -> None:
    for count, limit, amount in reservation.holds:
        if count.spent + amount > limit:
            period = count.period
            whole, left, needed = (_written(period, each) for each in (limit, max(limit - count.spent, 0), amount))
            message = f"The quota of {whole} {period.key} has {left} left, and the request needs {needed}."
            if period.unit == "minute":
                raise _wait(message, _seconds_left(period))
            message += f" It starts anew with the next UTC {period.unit}."
            raise Rejection(429, "insufficient_quota", message, {"retry-after": str(_seconds_left(period)), **_FINAL})


def _wait(message: str, seconds: int) -> Rejection:
    return Rejection(429, "rate_limit_exceeded", f"{message} Try again in {seconds} s.", {"retry-after": str(seconds)})


def _too_large(period: Period, limit: int, amount: int) -> Rejection:
    return Rejection(
        400,
        "request_exceeds_quota",
        f"The request needs {_written(period, amount)}{' tokens' * (period.measure == 'tokens')} for its prompt and"
        f" reply, and the whole quota is {_written(period, limit)}; send less, or raise {period.key}.",
    )


def _seconds_left(period: Period) -> int:
    return max(math.ceil(period.seconds_left()), 1)


def _written(period: Period, amount: int) -> str:
    return f"${amount / NANO:.6f}".rstrip("0").rstrip(".") if period.measure == "usd" else str(amount)
