"""The windows of an upstream that is Ollama, which cuts a longer prompt and gives no sign of it."""

import asyncio
import contextlib
import math
from collections.abc import Awaitable, Callable, Mapping
from time import monotonic

from msgspec import Struct

from gateway.apis.ollama.windows import LOADED_MODELS, is_ollamas, model_key, windows_in
from gateway.errors import Rejection
from gateway.proxy.http.headers import KEY_HEADERS, Headers
from gateway.proxy.http.routes import route
from gateway.proxy.upstream.pool import Pool
from gateway.proxy.upstream.provider import Upstream

_FRESH_SECONDS = 60
_PATIENCE_SECONDS = 1  # a request waits for the answer
_MOST_MODELS = 256

Ask = Callable[[], Awaitable[bytes]]  # gives the upstream's list of loaded models


class ServerWindows:
    """Ollama lists only loaded models. So it is asked again once a new one has answered, and nothing is forgotten."""

    def __init__(self) -> None:
        self.is_ollama = False  # until it has listed its models
        self._by_model: dict[str, int] = {}  # 0 for one that it did not list
        self._resized: set[str] = set()  # last loaded with a client's own window, which says nothing of the default
        self._asked_at = -math.inf
        self._asking: set[asyncio.Task[None]] = set()

    async def current(self, ask: Ask) -> Mapping[str, int]:
        """By `model_key`."""
        if self._is_stale:
            self._begin(ask)
        if self._asking:
            await asyncio.wait(self._asking)
        return self._by_model.copy()

    def resized(self, model: str | None) -> None:
        """Notes a request that sets a window of its own."""
        if len(self._resized) >= _MOST_MODELS:
            self._resized.pop()
        self._resized.add(model_key(model))

    def answered(self, model: str | None, ask: Ask) -> None:
        """Notes Ollama's answer to a request that left the window to the server."""
        if (key := model_key(model)) in self._resized or key not in self._by_model or self._is_stale:
            self._resized.discard(key)
            self._learn({key: self._by_model.get(key, 0)})
            self._begin(ask)

    @property
    def may_be_ollama(self) -> bool:
        return self.is_ollama or bool(self._asking)

    @property
    def _is_stale(self) -> bool:
        return monotonic() - self._asked_at > _FRESH_SECONDS

    def _begin(self, ask: Ask) -> None:
        self._asked_at = monotonic()
        self._asking.add(task := asyncio.create_task(self._ask(ask)))
        task.add_done_callback(self._asking.discard)

    async def _ask(self, ask: Ask) -> None:
        with contextlib.suppress(Rejection, TimeoutError, ConnectionError):  # the request itself will tell
            async with asyncio.timeout(_PATIENCE_SECONDS):
                windows = windows_in(await ask())
            self.is_ollama = self.is_ollama or windows is not None
            self._learn({key: size for key, size in (windows or {}).items() if size and key not in self._resized})

    def _learn(self, windows: Mapping[str, int]) -> None:
        self._by_model |= windows
        while len(self._by_model) > _MOST_MODELS:
            del self._by_model[next(iter(self._by_model))]


class WindowProbe(Struct, frozen=True):
    """One request's use of its upstream's windows. Only an upstream that shows a sign of being Ollama is asked."""

    windows: ServerWindows
    upstream: Upstream
    pool: Pool
    authorised: Headers  # the request's, whose keys the question carries too
    is_native: bool  # whether the request is in Ollama's own API

    async def current(self) -> Mapping[str, int]:
        """By `model_key`."""
        return await self.windows.current(self._loaded_models) if self.is_native or self.windows.may_be_ollama else {}

    def answered(self, model: str | None, answer_start: bytes) -> None:
        """For a request that left the window to the server. Ollama can tell it once the model has begun to answer."""
        if self.is_native or self.windows.is_ollama or is_ollamas(answer_start):
            self.windows.answered(model, self._loaded_models)

    async def _loaded_models(self) -> bytes:
        """Raises Rejection or ConnectionError."""
        keys = Headers([(name, value) for name, value in self.authorised.items() if name.lower() in KEY_HEADERS])
        base = self.upstream.base.rstrip("/").removesuffix("/v1")
        answer = await self.upstream.send(self.pool, "GET", route(base, LOADED_MODELS), keys, None)
        try:
            return await answer.peek()
        finally:
            answer.release()
