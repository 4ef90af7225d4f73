"""What one tenant has spent and reserved, as far as this replica knows."""

from collections.abc import Mapping
from datetime import date

from msgspec import Struct

from gateway.config.models import Quota
from gateway.proxy.accounts.ledger.base import Balance, HandedOver, Posting, Sums
from gateway.proxy.accounts.periods import Period, day_of, periods_at, this_minute


class Count(Struct):
    """Of one period."""

    period: Period
    recorded: int = 0  # the ledger's total, when it last answered
    unrecorded: int = 0  # spent here, and not in that total
    since_store: int = 0  # spent here, and not told to the store that this replica last left
    held: int = 0  # by this replica's requests in flight
    asked: int = 0  # by those that wait for the ledger's answer
    held_elsewhere: int = 0

    @property
    def spent(self) -> int:
        return self.recorded + self.unrecorded

    @property
    def used(self) -> int:
        return self.recorded + self.unrecorded + self.held + self.held_elsewhere


class Moment(Struct, frozen=True):
    """The periods that one minute belongs to. A request is charged to those in which it was admitted."""

    minute: int
    quota: Quota | None
    day: date
    counts: list[Count]
    limits: list[tuple[Count, int]]


class Account:
    def __init__(self, tenant: str) -> None:
        self._tenant = tenant
        self._counts: dict[Period, Count] = {}
        self._rows: dict[tuple[date, str], Sums] = {}
        self._moment: Moment | None = None
        self._postings = 0
        self._has_left_store = False
        self._unconfirmed: Posting | None = None

    def now(self, quota: Quota | None) -> Moment:
        minute, moment = this_minute(), self._moment
        if moment is None or moment.minute != minute or moment.quota is not quota:
            self._counts = {period: count for period, count in self._counts.items() if period.seconds_left()}
            periods = periods_at(minute, quota)
            counts = [self._counts.setdefault(period, Count(period)) for period in periods]
            limits = [(self._counts[period], limit) for period, limit in periods.items() if limit is not None]
            self._moment = moment = Moment(minute, quota, day_of(minute), counts, limits)
        return moment

    def used(self, period: Period) -> int:
        """Changes nothing, so another thread may ask."""
        return count.used if (count := self._counts.get(period)) else 0

    def charge(self, moment: Moment, model: str, sums: Sums) -> None:
        tokens = sums.prompt_tokens + sums.completion_tokens
        for count in moment.counts:
            amount = sums.nano_usd if count.period.measure == "usd" else tokens
            count.unrecorded += amount
            count.since_store += amount
        row = (moment.day, model)
        self._rows[row] = self._rows[row].plus(sums) if row in self._rows else sums

    @property
    def has_holds(self) -> bool:
        return any([count.held or count.held_elsewhere for count in self._counts.values()])

    @property
    def owes(self) -> bool:
        return bool(self._rows or self._unconfirmed or any([count.unrecorded for count in self._counts.values()]))

    def posting(self) -> Posting:
        """Until it is confirmed, what it spends stays the same."""
        counts = self._counts
        if self._unconfirmed is None:
            self._postings += 1
            spent = {period: count.unrecorded for period, count in counts.items() if count.unrecorded}
            self._unconfirmed, self._rows = Posting(self._tenant, self._postings, spent, self._rows, {}), {}
        self._unconfirmed.held = {period: count.held + count.asked for period, count in counts.items()}
        return self._unconfirmed

    def confirm(self, posting: Posting, balances: Mapping[Period, Balance]) -> None:
        self._unconfirmed = None
        for period, balance in balances.items():
            if count := self._counts.get(period):
                count.unrecorded -= posting.spent.get(period, 0)
                count.recorded, count.held_elsewhere = balance

    def join_store(self, earlier: HandedOver) -> None:
        """What this replica has counted alone stays spent when it joins the others, and no part of it twice."""
        for period, count in self._counts.items():
            untold = max(count.spent - earlier.get((self._tenant, period.key, period.ends), 0), count.unrecorded)
            count.recorded, count.unrecorded = 0, count.since_store if self._has_left_store else untold

    def leave_store(self) -> None:
        self._has_left_store = True
        for count in self._counts.values():
            count.held_elsewhere, count.since_store = 0, count.unrecorded
