"""Keeps the accounts in memory in step with the ledger, from a thread, so that no request waits for the disk."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from gateway.config.models import Config
from gateway.proxy.accounts.account import Account
from gateway.proxy.accounts.ledger import ledger_of
from gateway.proxy.accounts.ledger.base import HandedOver, Ledger, LedgerError
from gateway.proxy.accounts.log import Log

_PAUSE_SECONDS = 0.75  # between two writes that nobody waits for: a kill must lose less than a second
_REFRESH_SECONDS = 1
# Requests wait two seconds for a store that does not even fail, as when its name does not resolve.
# Counted in ticks, since a busy event loop stretches those.
_PATIENCE_TICKS, _TICK_SECONDS = 20, 0.1


class Books:
    """While the ledger is down no request waits for it, and what was spent meanwhile is added when it is back."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.accounts: dict[str, Account] = {}
        self.ledger: Ledger | None = None
        self.up = True
        self.must_ask = False  # whether admission needs the ledger's word
        self._due: set[Account] = set()
        self._urgent = asyncio.Event()
        self._next_answer = asyncio.Event()
        self._turn = asyncio.Lock()  # of the one exchange at a time
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._keeper: asyncio.Task[None] | None = None

    def account(self, tenant: str) -> Account:
        return self.accounts.get(tenant) or self.accounts.setdefault(tenant, Account(tenant))

    def note(self, account: Account, urgent: bool = False) -> None:
        """The account has changed. It is `urgent` where other replicas decide by it."""
        self._due.add(account)
        if urgent and self.must_ask:
            self._urgent.set()

    async def consult(self, account: Account) -> None:
        """Returns once the ledger has heard of the account as it is now, and answered or failed."""
        self.note(account, urgent=True)
        await self._next_answer.wait()

    async def adopt(self, config: Config) -> None:
        """Raises ConfigError, and then nothing has changed."""
        old, new = self.ledger, ledger_of(config)
        if old and new and old.address == new.address:
            new = old
        if new and config.needs_usage_file:
            await self._in_thread(new.open)
        if new is not old:
            await self._change_to(new)
        for name, tenant in config.tenants.items():
            if tenant.quota.binds:
                self.account(name).now(tenant.quota)
                self.note(self.account(name), urgent=True)
        if new and not new.is_shared:  # admission will not ask it
            async with self._turn:
                await self._exchange()
        if new and not self._keeper:
            self._keeper = asyncio.create_task(self._keep())

    async def close(self) -> None:
        await self._change_to(None)
        if self._keeper:
            self._keeper.cancel()
            self._keeper = None

    async def _change_to(self, new: Ledger | None) -> None:
        async with self._turn:
            earlier: HandedOver = {}
            if old := self.ledger:
                await self._exchange()
                if new and new.is_shared:
                    with contextlib.suppress(LedgerError):  # a damaged file must not keep a replica from the store
                        earlier = await self._in_thread(old.hand_over)
                await self._in_thread(old.close)
                if not (new or self.up) and (owing := sum(account.owes for account in self.accounts.values())):
                    self._log.write({"event": "usage_lost", "tenants": owing})
            for account in self.accounts.values():
                if old and old.is_shared:
                    account.leave_store()
                elif new and new.is_shared:
                    account.join_store(earlier)
            self._due.update(self.accounts.values())
            self.ledger, self.up = new, True
            self._set_state(None)

    async def _keep(self) -> None:
        refreshed = 0.0
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_PAUSE_SECONDS):
                    await self._urgent.wait()
            if refreshing := time.monotonic() - refreshed > _REFRESH_SECONDS:
                refreshed = time.monotonic()
                if self.must_ask:  # renews this replica's reservations, and sees those of others end
                    self._due.update(account for account in self.accounts.values() if account.has_holds)
            self._urgent.clear()
            # An idle store is probed, and a ledger that is down is tried again.
            if (self._due and self.up) or (refreshing and (self.must_ask or not self.up)):
                async with self._turn:
                    await self._exchange()

    async def _exchange(self) -> None:
        if ledger := self.ledger:
            try:
                if not self.up:  # the postings that failed go first, as they were
                    await self._post(ledger)
                await self._post(ledger)
            except Exception as error:  # whatever it was, the next exchange must still be tried
                self._set_state(error)
            else:
                self._set_state(None)

    async def _post(self, ledger: Ledger) -> None:
        accounts, self._due = list(self._due), set()
        answered, self._next_answer = self._next_answer, asyncio.Event()
        postings = [account.posting() for account in accounts]
        posted = self._in_thread(lambda: ledger.post(postings))
        try:
            for tick in itertools.count(1):
                if (await asyncio.wait([posted], timeout=_TICK_SECONDS))[0]:
                    break
                if tick == _PATIENCE_TICKS and ledger.is_shared:
                    self._set_state(TimeoutError())
                    answered.set()
            for account, posting, balances in zip(accounts, postings, posted.result(), strict=True):
                account.confirm(posting, balances)
        finally:
            self._due.update(account for account in accounts if account.owes)
            answered.set()

    def _set_state(self, error: Exception | None) -> None:
        if self.ledger and self.up != (error is None):
            self.up = error is None
            cause = str(error) if isinstance(error, LedgerError) else error and type(error).__name__
            self._log.write({"event": self.ledger.name, "up": self.up, "error": cause})
        self.must_ask = bool(self.up and self.ledger and self.ledger.is_shared)
        if not self.must_ask:
            self._next_answer.set()
            self._next_answer = asyncio.Event()

    def _in_thread[T](self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work)
