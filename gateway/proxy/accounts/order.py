"""What a request asks of the provider, as far as money goes."""

import re
from collections.abc import Collection

from msgspec import Struct

from gateway.apis.base.api import Api
from gateway.tokens.families import family_of
from gateway.wire import Json, listed, text_or_none

_LONGEST_NAME = 255
_MOST_FALLBACKS = 16  # the price of each is looked up on the event loop
# OpenAI's and xAI's ways to answer later, on a route whose usage nobody reads.
_ANSWERED_LATER = ("background", "deferred")
_FALLBACKS = ("models", "fallbacks")  # OpenRouter's; LiteLLM's and Anthropic's
_ANY_MODEL = "*"  # stands for Anthropic's `fallbacks: "default"`, which leaves the choice to the provider


class Order(Struct, frozen=True):
    model: str | None = None
    fallbacks: tuple[str | None, ...] = ()  # that a router may serve in its place; None for one that cannot be read
    service_tier: str = ""
    sets_cap: bool = False  # whether the client did
    reasons: bool = False
    unseen: str | None = None  # the key by which the bill would not pass the gateway

    @property
    def named_models(self) -> list[str | None]:
        return [self.model, *(name for name in self.fallbacks if name != _ANY_MODEL)]

    def is_among(self, allowed: Collection[re.Pattern[str]]) -> bool:
        """Whether each model that may answer matches a pattern."""
        return all(name and any(pattern.match(name) for pattern in allowed) for name in (self.model, *self.fallbacks))


def order_of(body: Json, api: Api, model: str | None) -> Order:
    fallbacks = [each for key in _FALLBACKS if body.get(key) for each in _fallbacks(body[key])]
    return Order(
        model=_name(model),
        fallbacks=tuple(map(_name, fallbacks)) if len(fallbacks) <= _MOST_FALLBACKS else (None,),
        service_tier=_name(body.get("speed") or body.get("service_tier") or body.get("serviceTier")) or "",
        sets_cap=bool(api.cap.clients_cap(body)),
        reasons=api.reasons(body, family_of(api.likely_model(body, model) or "")),
        unseen=next(filter(body.get, _ANSWERED_LATER), None),
    )


def _fallbacks(value: object) -> list[object]:
    if value == "default":
        return [_ANY_MODEL]
    return [each.get("model") if isinstance(each, dict) else each for each in listed(value)]


def _name(value: object) -> str | None:
    """The mark keeps a shortened name from matching a pattern by its end."""
    name = text_or_none(value)
    return name if name is None or len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…"
