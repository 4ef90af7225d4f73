"""Gemini's generateContent, on AI Studio and on Vertex."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from gateway import wire
from gateway.apis.base.api import Api, Usage
from gateway.apis.base.cap import CapFields
from gateway.apis.base.edits import Edit, Path, Put, Remove
from gateway.apis.gemini.echo import GeminiEcho
from gateway.apis.gemini.reader import FreeSignaturesReader, GeminiReader
from gateway.apis.gemini.results import MEDIA, RESPONSE, rewritten
from gateway.apis.gemini.spelling import in_camel_case, spellings
from gateway.prompt.parts import OMITTED, Attachment, Change
from gateway.prompt.results import Result
from gateway.tokens.families import Family
from gateway.wire import Json, amount, dig, listed

_ROUTE = re.compile(r"/(?:models|tunedmodels|endpoints)/(.+):(?:stream)?generatecontent$")
_FREE_SIGNATURES = "/publishers/google/models/gemini-3-flash"  # on Vertex, whose other models were seen to bill them
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class GeminiCap(CapFields):
    paths = spellings("generationConfig", "maxOutputTokens")
    thinking_budgets = spellings("generationConfig", "thinkingConfig", "thinkingBudget")
    least_thinking_budget = 512  # Flash-Lite's

    def setting(self, holder: Json, path: Path) -> Any:
        return _unquoted(dig(holder, *path))

    def default_path(self, body: Json, family: Family) -> Path:
        """Never a second spelling of a key that is there, even as null."""
        config = "generation_config" if "generation_config" in body else "generationConfig"
        is_snake = isinstance(body.get(config), dict) and "max_output_tokens" in body[config]
        return config, "max_output_tokens" if is_snake else "maxOutputTokens"


class GeminiApi(Api):
    name = "gemini"
    path = "/v1beta/models/gemini-2.5-flash:generateContent"
    turns_key = "contents"
    prompt_keys = frozenset(("contents", "systemInstruction", "system_instruction", "tools"))
    reader: ClassVar[type[GeminiReader]] = GeminiReader
    cap = GeminiCap()
    echo = GeminiEcho()
    key_header = client_header = "x-goog-api-key"
    usage_sign = re.compile(rb'"usageMetadata"')
    reply_keys = ("text", "name", "args", "code")

    def at(self, path: str) -> Api | None:
        if not (path.endswith("generatecontent") and _ROUTE.search(path)):
            return None
        return _WITH_FREE_SIGNATURES if _FREE_SIGNATURES in path else self

    def resembles(self, body: Json) -> bool:
        return "contents" in body

    def model(self, body: Json, path: str = "") -> str | None:
        found = _ROUTE.search(path)
        return found[1] if found else super().model(body, path)

    def reasons(self, body: Json, family: Family) -> bool:
        config = _config(body)
        # A picture is some 1,300 tokens of the reply, and a cap below that leaves none.
        if any([str(kind).upper() != "TEXT" for kind in listed(config.get("responseModalities"))]):
            return True
        thinking = in_camel_case(config.get("thinkingConfig"))
        if thinking.get("thinkingBudget") is not None:
            return wire.number(_unquoted(thinking["thinkingBudget"])) != 0
        return family.reasons or bool(thinking.get("thinkingLevel") or thinking.get("includeThoughts"))

    def replies(self, body: Json) -> int:
        return amount(_unquoted(_config(body).get("candidateCount"))) or 1

    def edits(self, body: Json, changes: Sequence[Change]) -> list[Edit]:
        edits: list[Edit] = []
        others = []
        for change in changes:
            part, text, path = change.part, change.text, change.part.id
            if RESPONSE in path:
                edits.append(rewritten(body, path, OMITTED if text is None else text))
                if type(part) is Result and type(part.content) is not str:
                    edits.append(Remove((*path[:-1], MEDIA)))
            elif path[-1] != MEDIA:
                others.append(change)
            elif type(part) is Attachment and len(path) > 3:  # of a result
                edits.append(Remove(path))
            else:  # all the parts of a turn
                edits.append(Put(path, [self.text_block(text or OMITTED)]))
        return edits + super().edits(body, others)

    def error(self, status: int, code: str, message: str) -> Json:
        detail = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": code.upper(), "domain": "gateway"}
        named = _STATUSES.get(status, "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": named, "details": [detail]}}

    def overflow_message(self, tokens: int, limit: int) -> str:
        return f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({limit})."

    def usage_in(self, event: Json) -> Any:
        return event.get("usageMetadata")

    def usage(self, reported: Json) -> Usage:
        return Usage(
            amount(reported, "promptTokenCount") + amount(reported, "toolUsePromptTokenCount"),
            amount(reported, "cachedContentTokenCount"),
            amount(reported, "candidatesTokenCount") + amount(reported, "thoughtsTokenCount"),
        )

    def ends_reply(self, event: Json) -> bool:
        reasons = _finish_reasons(event)
        return all(reasons) if reasons else "promptFeedback" in event

    def stopped_at_cap(self, event: Json) -> bool:
        return "MAX_TOKENS" in _finish_reasons(event)


class _FreeSignaturesApi(GeminiApi):
    reader = FreeSignaturesReader


_WITH_FREE_SIGNATURES = _FreeSignaturesApi()


def _config(body: Json) -> Json:
    return in_camel_case(body.get("generationConfig") or body.get("generation_config"))


def _unquoted(value: Any) -> Any:
    """Protobuf's JSON takes a number in quotes."""
    return number if isinstance(value, str) and (number := wire.number(wire.parsed(value))) is not None else value


def _finish_reasons(event: Json) -> list[Any]:
    return [dig(candidate, "finishReason") for candidate in listed(event.get("candidates"))]
