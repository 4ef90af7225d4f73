"""The spans of time that quotas are counted in."""

import time

from msgspec import Struct

from gateway.config.models import Quota

_SECONDS = {"minute": 60, "day": 86400}


class Period(Struct, frozen=True):
    """One minute or one UTC day of one tenant."""

    tenant: str
    unit: str
    ends: int  # Unix time

    def seconds_left(self) -> float:
        return max(self.ends - time.time(), 0)


def current_limits(tenant: str, quota: Quota) -> dict[Period, int]:
    now = int(time.time())
    limits = {"day": quota.tokens_per_day, "minute": quota.tokens_per_minute}
    return {
        Period(tenant, unit, now - now % _SECONDS[unit] + _SECONDS[unit]): limit
        for unit, limit in limits.items()
        if limit is not None
    }
