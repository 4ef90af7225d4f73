"""OpenAI Responses."""

from typing import Any, ClassVar

from gateway.apis.base.api import Api, Usage
from gateway.apis.base.cap import CapFields
from gateway.apis.openai_usage import read_usage
from gateway.apis.responses.echo import CompactionEcho, ResponsesEcho
from gateway.apis.responses.reader import ResponsesReader
from gateway.tokens.families import Family
from gateway.wire import Json, dig, listed


class ResponsesCap(CapFields):
    paths = (("max_output_tokens",),)
    extra_paths = (("n_predict",),)
    least = 16


class NoCap(CapFields):
    paths = ()


class CompactionReader(ResponsesReader):
    def read(self) -> None:
        super().read()
        self.asks_for_summary = True


class ResponsesApi(Api):
    name = "responses"
    path = "/v1/responses"
    turns_key = "input"
    prompt_keys = frozenset(("input", "instructions", "tools", "text", "prompt"))
    reader = ResponsesReader
    cap: ClassVar[CapFields] = ResponsesCap()
    echo = ResponsesEcho()
    reply_keys = ("text", "refusal", "arguments", "input")
    streamed_reply_keys = ("delta",)  # later events repeat the text under the other keys

    def at(self, path: str) -> Api | None:
        return _COMPACTION if path.endswith("/responses/compact") else super().at(path)

    def resembles(self, body: Json) -> bool:
        return "input" in body and "messages" not in body

    def reasons(self, body: Json, family: Family) -> bool:
        """A `configuration_update` holds until the next one that speaks of reasoning."""
        for item in reversed(listed(body.get("input"))):
            if type(item) is dict and item.get("reasoning") and item.get("type") == "configuration_update":
                return super().reasons(item, family)
        return super().reasons(body, family)

    def overflow_message(self, tokens: int, limit: int) -> str:
        return "Your input exceeds the context window of this model. " + super().overflow_message(tokens, limit)

    def usage_in(self, event: Json) -> Any:
        return dig(event.get("response", event), "usage")

    def usage(self, reported: Json) -> Usage:
        return read_usage(reported, "input_tokens", "output_tokens")

    def model_in(self, event: Json) -> Any:
        return dig(event.get("response", event), "model")

    def is_failure(self, event: Json) -> bool:
        return event.get("type") == "error" or bool(dig(event.get("response", event), "error"))

    def stopped_at_cap(self, event: Json) -> bool:
        return bool(dig(event.get("response", event), "incomplete_details", "reason") == "max_output_tokens")


class CompactionApi(ResponsesApi):
    """`/responses/compact` is billed as a response is, but refuses a cap."""

    reader = CompactionReader
    cap = NoCap()
    echo = CompactionEcho()


_COMPACTION = CompactionApi()
