"""OpenAI Responses."""

from typing import Any

from gateway.apis.base.api import Api, Usage
from gateway.apis.base.cap import CapFields
from gateway.apis.openai_usage import read_usage
from gateway.apis.responses.echo import ResponsesEcho
from gateway.apis.responses.reader import ResponsesReader
from gateway.wire import Json, dig


class ResponsesCap(CapFields):
    paths = (("max_output_tokens",),)
    least = 16


class ResponsesApi(Api):
    name = "responses"
    path = "/v1/responses"
    turns_key = "input"
    prompt_keys = frozenset(("input", "instructions", "tools", "text", "prompt"))
    reader = ResponsesReader
    cap = ResponsesCap()
    echo = ResponsesEcho()
    reply_keys = ("text", "refusal", "arguments", "input")
    streamed_reply_keys = ("delta",)  # later events repeat the text under the other keys

    def resembles(self, body: Json) -> bool:
        return "input" in body and "messages" not in body

    def overflow_message(self, tokens: int, limit: int) -> str:
        return "Your input exceeds the context window of this model. " + super().overflow_message(tokens, limit)

    def usage_in(self, event: Json) -> Any:
        return dig(event.get("response", event), "usage")

    def usage(self, reported: Json) -> Usage:
        return read_usage(reported, "input_tokens", "output_tokens")

    def stopped_at_cap(self, event: Json) -> bool:
        return bool(dig(event.get("response", event), "incomplete_details", "reason") == "max_output_tokens")
