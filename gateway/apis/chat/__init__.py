"""OpenAI Chat Completions, and the many servers that copy it."""

import re
from typing import Any

from gateway.apis.base.api import Api, Usage
from gateway.apis.base.cap import CapFields
from gateway.apis.base.edits import Path
from gateway.apis.chat.echo import ChatEcho
from gateway.apis.chat.reader import ChatReader
from gateway.tokens.families import Family
from gateway.wire import Json, amount, dig, listed


class ChatCap(CapFields):
    paths = (("max_tokens",), ("max_completion_tokens",))
    extra_paths = (("n_predict",), ("max_new_tokens",))
    thinking_budgets = (("thinking", "budget_tokens"), ("reasoning", "max_tokens"))

    def default_path(self, body: Json, family: Family) -> Path:
        return ("max_completion_tokens" if family.modern_cap else "max_tokens",)


class ChatApi(Api):
    name = "chat"
    path = "/v1/chat/completions"
    turns_key = "messages"
    prompt_keys = frozenset(("messages", "tools", "functions", "response_format", "documents"))
    reader = ChatReader
    cap = ChatCap()
    echo = ChatEcho()
    usage_sign = re.compile(rb'"(?:usage"\s*:\s*\{|length")')

    def replies(self, body: Json) -> int:
        return amount(body, "n") or 1

    def usage_in(self, event: Json) -> Any:
        return event.get("usage") or dig(event, "x_groq", "usage")

    def usage(self, reported: Json) -> Usage:
        cached = amount(reported, "prompt_tokens_details", "cached_tokens")
        cached = cached or amount(reported, "prompt_cache_hit_tokens")
        return Usage(amount(reported, "prompt_tokens"), cached, amount(reported, "completion_tokens"))

    def ends_reply(self, event: Json) -> bool:
        return all(dig(choice, "finish_reason") for choice in listed(event.get("choices")))

    def stopped_at_cap(self, event: Json) -> bool:
        return "length" in [dig(choice, "finish_reason") for choice in listed(event.get("choices"))]
