"""OpenAI Responses."""

from typing import Any

from gateway.apis.base.api import Api, Usage
from gateway.apis.base.cap import CapFields
from gateway.apis.responses.echo import ResponsesEcho
from gateway.apis.responses.reader import ResponsesReader
from gateway.wire import Json, amount, dig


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

    def resembles(self, body: Json) -> bool:
        return "input" in body and "messages" not in body

    def overflow_message(self, tokens: int, limit: int) -> str:
        return "Your input exceeds the context window of this model. " + super().overflow_message(tokens, limit)

    def usage_in(self, event: Json) -> Any:
        return dig(event.get("response", event), "usage")

    def usage(self, reported: Json) -> Usage:
        cached = amount(reported, "input_tokens_details", "cached_tokens")
        return Usage(amount(reported, "input_tokens"), cached, amount(reported, "output_tokens"))

    def stopped_at_cap(self, event: Json) -> bool:
        return bool(dig(event.get("response", event), "incomplete_details", "reason") == "max_output_tokens")
