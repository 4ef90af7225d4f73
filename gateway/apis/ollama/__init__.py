"""Ollama's own chat route."""

import re
from collections.abc import Sequence
from typing import Any

from gateway.apis.base.api import Api, Usage
from gateway.apis.base.cap import CapFields
from gateway.apis.base.edits import Edit, Path, Put, Remove, value_at
from gateway.apis.ollama.echo import OllamaEcho
from gateway.apis.ollama.reader import IMAGES_WENT, OllamaReader
from gateway.prompt.parts import OMITTED, Change
from gateway.prompt.results import Result
from gateway.tokens.families import Family
from gateway.wire import Json, amount, dig, listed

_OWN_KEYS = ("options", "keep_alive", "think", "format")


class OllamaCap(CapFields):
    paths = (("options", "num_predict"),)


class OllamaApi(Api):
    name = "ollama"
    path = "/api/chat"
    turns_key = "messages"
    prompt_keys = frozenset(("messages", "tools", "format"))
    reader = OllamaReader
    cap = OllamaCap()
    echo = OllamaEcho()
    cuts_in_silence = True
    stream_type = "application/x-ndjson"
    event_prefix = b""
    usage_sign = re.compile(rb'"done"\s*:\s*true')
    reply_keys = ("content", "thinking", "name", "arguments")

    def resembles(self, body: Json) -> bool:
        return "messages" in body and (
            any(key in body for key in _OWN_KEYS) or any(map(_is_own_message, listed(body["messages"])))
        )

    def reasons(self, body: Json, family: Family) -> bool:
        return family.reasons if body.get("think") is None else body["think"] is not False

    def window(self, body: Json) -> int | None:
        return amount(body, "options", "num_ctx") or None

    def edits(self, body: Json, changes: Sequence[Change]) -> list[Edit]:
        """A message's content is one string, so the note on its images goes at the end of that."""
        edits: list[Edit] = []
        texts: dict[Path, str] = {}
        lost_images: dict[Path, None] = {}
        for change in changes:
            path = change.part.id
            if path[-1] == "content":
                texts[path] = change.text or OMITTED
                if type(change.part) is Result and value_at(body, path[:2]).get("images"):
                    edits.append(Remove((*path[:2], "images")))
            else:
                edits.append(Remove(path))
                if "images" in path:
                    lost_images[(*path[:2], "content")] = None
        for path in lost_images:
            text = texts.get(path) or value_at(body, path[:2]).get("content")
            texts[path] = text.removesuffix(IMAGES_WENT) + IMAGES_WENT if text and text != OMITTED else OMITTED
        return [*edits, *(Put(path, text) for path, text in texts.items())]

    def error(self, status: int, code: str, message: str) -> Json:
        return {"error": message, "code": code}

    def overflow_message(self, tokens: int, limit: int) -> str:
        return f"The prompt is longer than the context length: {tokens} tokens > {limit}."

    def usage_in(self, event: Json) -> Any:
        return event if event.get("done") else None

    def usage(self, reported: Json) -> Usage:
        cached = amount(reported, "prompt_eval_cached_count")
        return Usage(amount(reported, "prompt_eval_count"), cached, amount(reported, "eval_count"))

    def stopped_at_cap(self, event: Json) -> bool:
        return event.get("done_reason") == "length"


def _is_own_message(message: Any) -> bool:
    return (
        dig(message, "tool_name") is not None
        or any(isinstance(image, str) for image in listed(dig(message, "images")))
        or any(isinstance(dig(call, "function", "arguments"), dict) for call in listed(dig(message, "tool_calls")))
    )
