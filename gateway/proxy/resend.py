"""Decides whether a request that the upstream refused is sent again: mended, or smaller after an overflow."""

import msgspec
from msgspec.structs import replace

from gateway.apis import overflow
from gateway.apis.complaint import complaint_in
from gateway.apis.overflow import Overflow
from gateway.fitting import mends
from gateway.fitting.mends import Mends, is_caps_fault, mended, mended_overflow
from gateway.fitting.recovery import Window, revealed_window
from gateway.proxy import phases
from gateway.proxy.http.body import Body
from gateway.proxy.phases import Inbound
from gateway.proxy.prepare import Prepared
from gateway.proxy.upstream.client import Answer

STATUSES = overflow.STATUSES | mends.STATUSES
_MOST_MENDS = 5  # an upstream may name one fault at a time
_LOGGED_NAME = 100  # characters


class Resending:
    """Of one request. Each try differs from those before it, and an overflow is recovered once."""

    def __init__(self, inbound: Inbound, body: Body) -> None:
        self._inbound = inbound
        self._body = body
        self._mended: list[str] = []  # the complaints
        self._overflow_window: Window | None = None  # once recovered

    async def after(self, sent: Prepared, answer: Answer) -> Prepared | None:
        """What to send next, or None if the client is to have this answer."""
        if answer.status < 300 and self._mended:  # only that shows that the mends were the right ones
            self._remember(sent)
        if answer.status not in STATUSES or not (figures := sent.figures):
            return None
        recovers = figures.budget.recovers and not self._overflow_window
        may_mend = answer.status in mends.STATUSES and sent.added.is_any and len(self._mended) < _MOST_MENDS
        if not (recovers or may_mend):
            return None
        complaint = complaint_in(await answer.peek())
        if found := overflow.read_overflow(answer.status, complaint):
            return await self._after_overflow(sent, found, complaint, recovers, may_mend)
        if may_mend and complaint not in self._mended:
            return await self._mend(sent, mended(sent.mends, sent.added, complaint), complaint)
        return None

    async def _after_overflow(
        self, sent: Prepared, found: Overflow, complaint: str, recovers: bool, may_mend: bool
    ) -> Prepared | None:
        assert sent.figures is not None
        prompt, cap = sent.figures.tokens.after, sent.added.cap if may_mend and not self._overflow_window else None
        is_prompts_fault = not (cap and is_caps_fault(found, prompt, cap))
        if recovers and is_prompts_fault and (smaller := await self._recover(sent, found)):
            return smaller
        if not cap or (new := mended_overflow(sent.mends, found, prompt, cap)) == sent.mends:
            return None
        again = await self._mend(sent, new, complaint)
        return again or await self._mend(sent, replace(new, overflowed=True), complaint)

    async def _mend(self, sent: Prepared, new: Mends, complaint: str) -> Prepared | None:
        if new == sent.mends:
            return None
        again = await self._fit(sent, new, self._overflow_window)
        if again.added == sent.added or not again.figures or again.figures.outcome == "refused":
            return None
        self._mended.append(complaint)
        return again

    async def _recover(self, sent: Prepared, found: Overflow) -> Prepared | None:
        old = sent.figures
        assert old is not None
        window = revealed_window(found, old.budget, old.tokens.after, old.cap)
        smaller = await self._fit(sent, sent.mends, window)
        if not (new := smaller.figures) or new.outcome != "recovered":
            return None
        if new.tokens.after >= old.tokens.after and (new.cap or 0) >= (old.cap or 0):
            return None
        self._overflow_window = window
        return smaller

    async def _fit(self, sent: Prepared, its_mends: Mends, window: Window | None) -> Prepared:
        assert sent.scope is not None
        return await phases.fit(self._inbound, self._body, window, known={sent.scope: its_mends})

    def _remember(self, sent: Prepared) -> None:
        assert sent.scope is not None
        service, upstream = self._inbound.service, self._inbound.tenant.upstream
        if service.learned.remember(upstream.base, sent.scope, sent.mends):
            model = sent.scope.model[:_LOGGED_NAME].encode(errors="replace").decode()
            about = {"tenant": self._inbound.tenant.name, "upstream": upstream.name, "model": model}
            service.log.write({"event": "mended", **about, "mends": msgspec.to_builtins(sent.mends)})
