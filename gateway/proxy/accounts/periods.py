"""What quotas count, and over which spans of time."""

import time
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from msgspec import Struct

from gateway.config.models import Quota

NANO = 10**9  # money is counted in billionths of a dollar, so that sums are exact

type Measure = Literal["tokens", "usd"]
type Unit = Literal["month", "day", "minute"]

# The longest first, as it has the last word on how long a caller must wait.
_KINDS: tuple[tuple[Measure, Unit], ...] = (
    ("usd", "month"),
    ("tokens", "month"),
    ("usd", "day"),
    ("tokens", "day"),
    ("tokens", "minute"),
)


class Period(Struct, frozen=True):
    """The tokens or the dollars of one minute, one UTC day or one UTC month."""

    measure: Measure
    unit: Unit
    ends: int  # Unix time

    @property
    def key(self) -> str:
        """The key of a quota that limits it."""
        return f"{self.measure}_per_{self.unit}"

    def seconds_left(self) -> float:
        return max(self.ends - time.time(), 0)


def this_minute() -> int:
    return int(time.time()) // 60


def day_of(minute: int) -> date:
    return datetime.fromtimestamp(minute * 60, UTC).date()


def periods_at(minute: int, quota: Quota | None) -> dict[Period, int | None]:
    """With their limits. Days and months are counted without one too, so that a new quota finds them spent."""
    next_month = (day_of(minute).replace(day=1) + timedelta(31)).replace(day=1)
    ends = {
        "month": (next_month - date(1970, 1, 1)).days * 86400,
        "day": (minute // 1440 + 1) * 86400,
        "minute": (minute + 1) * 60,
    }
    periods: dict[Period, int | None] = {}
    for measure, unit in _KINDS:
        period = Period(measure, unit, ends[unit])
        if (limit := getattr(quota, period.key, None)) is not None:
            periods[period] = round(limit * NANO) if measure == "usd" else limit
        elif unit != "minute":
            periods[period] = None
    return periods
