"""The interface of a ledger. Its methods block, so the server calls them in a thread."""

import operator
from collections.abc import Iterator, Sequence
from datetime import date
from typing import ClassVar, NamedTuple

from msgspec import Struct

from gateway.errors import ConfigError
from gateway.proxy.accounts.periods import Period


class LedgerError(ConfigError):
    """Its message holds no secret, so it may be logged."""


class Sums(NamedTuple):
    """The names are part of both stored formats."""

    requests: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    nano_usd: int = 0
    estimated_requests: int = 0

    def plus(self, other: Sums) -> Sums:
        return Sums._make(map(operator.add, self, other))


class Posting(Struct):
    """What one tenant has spent through this replica since the last posting."""

    tenant: str
    number: int  # rises; after a failure the same posting is sent again, and it must count once
    spent: dict[Period, int]
    rows: dict[tuple[date, str], Sums]  # by day and model
    held: dict[Period, int]  # all that is reserved now, for each period whose balance is wanted


class Balance(NamedTuple):
    spent: int  # through all replicas
    held_elsewhere: int = 0  # by the other replicas


type HandedOver = dict[tuple[str, str, int], int]  # by tenant, and a period's key and end


class Ledger:
    name: ClassVar[str]  # its key in the config, and its event in the log
    is_shared: ClassVar[bool]  # whether others spend from it too, so that admission has to ask it
    address: object  # equal for two that lead to the same place

    def open(self) -> None:
        """Raises LedgerError unless it can be written."""

    def post(self, postings: Sequence[Posting]) -> list[dict[Period, Balance]]:
        """Gives the balances after each posting. Raises LedgerError."""
        raise NotImplementedError

    def hand_over(self) -> HandedOver:
        """Notes that a store is told of all that is spent here, and gives the last such note. Raises LedgerError."""
        return {}

    def rows(self, first: date, last: date) -> Iterator[tuple[str, str, Sums]]:
        """Tenant, model and sums for these days of one month. A pair may come more than once. Raises LedgerError."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
