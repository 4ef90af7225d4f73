"""OpenAI Chat Completions, and the many servers that copy it."""

from typing import Any

from gateway.apis.base.api import Api, Usage
from gateway.apis.base.cap import CapFields
from gateway.apis.base.edits import Path, Put, RepairEdits
from gateway.apis.chat.echo import ChatEcho
from gateway.apis.chat.reader import ChatReader
from gateway.apis.openai_usage import read_usage
from gateway.tokens.families import Family, family_of
from gateway.wire import Json, dig, listed

_OWN_KEYS = ("max_completion_tokens", "response_format", "stream_options", "reasoning_effort", "functions", "n")

# Of Qwen's hosts, Ollama, self-hosted servers' templates and Gemini. Others ignore them, so "off" is not believed.
_THINKING_SWITCHES = (
    ("enable_thinking",),
    ("think",),
    ("chat_template_kwargs", "enable_thinking"),
    ("chat_template_kwargs", "thinking"),
    ("chat_template_kwargs", "reasoning_effort"),
    ("extra_body", "google", "thinking_config"),
)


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
    prompt_keys = frozenset(("messages", "tools", "functions", "response_format", "documents", "input_ids"))
    reader = ChatReader
    cap = ChatCap()
    echo = ChatEcho()
    cap_sign = b'"length"'
    reply_keys = ("content", "reasoning_content", "reasoning", "refusal", "name", "arguments")

    def resembles(self, body: Json) -> bool:
        return (
            family_of(self.model(body) or "").billing != "bound"  # one of OpenAI's own
            or any(key in body for key in _OWN_KEYS)
            or any(dig(message, "tool_call_id") for message in listed(body.get("messages")))
        )

    def reasons(self, body: Json, family: Family) -> bool:
        switches = [dig(body, *path) for path in _THINKING_SWITCHES if path[0] in body]
        return any(switches) or super().reasons(body, family)

    def ask_for_usage(self, body: Json) -> RepairEdits:
        options = body.get("stream_options")
        if body.get("stream") is not True or not isinstance(options, dict | None) or dig(options, "include_usage"):
            return {}
        return {"usage_asked": [Put(("stream_options", "include_usage"), True)]}

    def is_only_usage(self, event: Json) -> bool:
        # LiteLLM gives it one choice with nothing in it.
        said = [dig(choice, "finish_reason") or dig(choice, "delta") for choice in listed(event.get("choices"))]
        has_reply = any(any(each.values()) if isinstance(each, dict) else each for each in said)
        return isinstance(event.get("usage"), dict) and not has_reply and "error" not in event

    def usage_in(self, event: Json) -> Any:
        if usage := event.get("usage") or dig(event, "x_groq", "usage"):
            return usage
        return next(filter(None, [dig(choice, "usage") for choice in listed(event.get("choices"))]), None)  # Moonshot

    def usage(self, reported: Json) -> Usage:
        return read_usage(reported, "prompt_tokens", "completion_tokens")

    def ends_reply(self, event: Json) -> bool:
        return all(dig(choice, "finish_reason") for choice in listed(event.get("choices")))

    def stopped_at_cap(self, event: Json) -> bool:
        return "length" in [dig(choice, "finish_reason") for choice in listed(event.get("choices"))]
