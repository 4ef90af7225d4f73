"""What the rest of the gateway may ask of an API. The defaults are OpenAI's, which most others copy."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from gateway import wire
from gateway.apis.base.reader import Reader
from gateway.edits import Edit, Path
from gateway.tokens.families import Family
from gateway.wire import Json


class Dialect:
    name: ClassVar[str]
    route: ClassVar[str]  # how its path ends
    reader: ClassVar[type[Reader]]
    turns_key: ClassVar[str]
    prompt_keys: ClassVar[frozenset[str]]  # the top-level keys that hold prompt text
    cap_fields: ClassVar[tuple[str, ...]]  # alternative names of the reply cap
    extra_cap_fields: ClassVar[tuple[str, ...]] = ()  # that some servers obey before those
    least_cap: ClassVar[int] = 1
    thinking_budgets: ClassVar[tuple[tuple[str, str], ...]] = ()  # must stay under the cap
    least_thinking_budget: ClassVar[int] = 1024  # Anthropic's, which the others pass on
    key_header: ClassVar[str] = "authorization"
    client_header: ClassVar[str | None] = None  # that only this API's clients send, on any route
    usage_mark: ClassVar[re.Pattern[bytes]] = re.compile(rb'"usage"\s*:\s*\{')  # of the events worth parsing

    def resembles(self, body: Json) -> bool:
        """Whether a request of unknown origin shows a sign of this API alone."""
        return False

    def default_cap_field(self, family: Family) -> str:
        return self.cap_fields[0]

    def reasons(self, body: Json, family: Family) -> bool:
        """A request that reasons needs more than the reserve, or it thinks its reply away."""
        effort, thinking, reasoning = body.get("reasoning_effort"), body.get("thinking"), body.get("reasoning")
        if not (effort or thinking or reasoning):
            return family.reasons
        switched_off = "none" in (effort, dig(reasoning, "effort")) or dig(thinking, "type") == "disabled"
        return not switched_off and dig(reasoning, "enabled") is not False

    def replies(self, body: Json) -> int:
        return 1

    def thinking_dependents(self, body: Json) -> list[Path]:
        """The settings that are refused in a request that does not think."""
        return []

    def binds_prefix(self, body: Json, family: Family) -> bool:
        """Whether the request holds something that is valid only after the very prompt that it was made from."""
        return False

    def unbinding(self, body: Json) -> tuple[list[Edit], Mapping[str, str]]:
        """The edits and the headers that let such a request pass with another prompt."""
        return [], {}

    def error(self, status: int, code: str, message: str) -> Json:
        kind = "server_error" if status >= 500 else "tokens" if status == 429 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def overflow_message(self, tokens: int, limit: int) -> str:
        """The provider's own wording, on which clients compact their conversation."""
        return (
            f"This model's maximum context length is {limit} tokens."
            f" However, your messages resulted in {tokens} tokens."
        )

    def usage_in(self, event: Json) -> Any:
        """The usage object of a plain answer or of one event."""
        return event.get("usage")

    def ends_reply(self, event: Json) -> bool:
        """Of an event with usage: whether no more of the reply follows it."""
        return True

    def stopped_at_cap(self, event: Json) -> bool:
        raise NotImplementedError

    def billed(self, usage: Json) -> tuple[int, int, int]:
        """The prompt's tokens, the cached ones among them, and the reply's."""
        raise NotImplementedError


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def amount(value: Any, *keys: str) -> int:
    """A count that a peer reported. Anything but a plausible one is 0."""
    for key in keys:
        if not isinstance(value, dict) or (value := value.get(key)) is None:
            return 0
    number = wire.number(value)
    return int(number) if number is not None and 0 < number < 1e12 else 0
