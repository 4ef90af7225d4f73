"""Tells an upstream's "too long" from its other errors, and reads the figures in it."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from gateway import wire

# llama.cpp has answered with 500, and TGI answers with 422. A 429 is always a quota.
STATUSES = frozenset((400, 413, 422, 500))

_N = r"\d[\d,]{0,14}"
_SIGNS = re.compile(
    r"context_length_exceeded|exceed_context_size|too_many_prompt_tokens|maximum (?:context|prompt) length"
    r"|(?:prompt|input) (?:is )?too long|exceeds? (?:the )?(?:available |model's |max(?:imum)? )*context"
    r"|input token count .{0,30}exceeds|`inputs` (?:tokens \+|must have less than)|context (?:the )?overflows"
    r"|greater than the context length|longer than the (?:model's context|maximum model) length"
    r"|exceeded model token limit|range of input length should be|input tokens exceed"
    r"|reduce the length of the messages|prompt token count of|total number of tokens .{0,30}cannot exceed"
    r"|tokens\) exceeds the maximum allowed length|maximum allowed input length|prompt exceeds max length"
    r"|context window exceeds limit|context length (?:is only|exceeded)|configured context size"
    r"|max_tokens must be at least 1, got -",  # old vLLM derives the cap as the window less the prompt
)
_LOOK_ALIKES = re.compile(r"rate.limit|per min|per day|\btpm\b")
_LIMITS = (
    rf"maximum (?:context|prompt|model|allowed input|allowed) length(?: is | of |: | \()({_N})",
    rf"> ({_N})",
    rf"n_ctx[:=] ?({_N})",
    rf"({_N}) maximum context length",
    rf"context (?:length|size|window) (?:of only |is only |of |is |\()({_N})",
    rf"tokens allowed \(?({_N})",
    rf"must (?:be <=|have less than) ({_N})",
    rf"(?:token limit:|(?:configured|exceeds the) limit of|should be \[1,|while limit is|cannot exceed) ({_N})",
)
# The first that matches counts, so a prompt's own size comes before a total that includes the cap.
_COUNTS = (
    rf"resulted in ({_N})",
    rf"({_N}) (?:in the messages|of text input|in your prompt|from the input messages)",
    rf"too long: ({_N})",
    rf"context limit: ({_N})",
    rf"n_prompt_tokens[:=] ?({_N})",
    rf"(?:contains|request has|prompt has) ({_N})",  # not vLLM's "at least N", which is only the limit restated
    rf"(?:token count|request|the input|input length) \(({_N})",
    rf"input length ({_N}) exceeds",
    rf"(?:given:|keep the first|requested:) ({_N})",
    rf"(?:prompt \(length|you passed|token count of|current length is|- received) ({_N})",
)
# Billed with the prompt, but listed apart from its messages.
_BESIDE = rf"(?:in the messages|of text input), ({_N}) (?:in the functions|of tool input)"
_EXCESS = rf"context length by ({_N})"
# Only these are read, since an error may also echo the prompt.
_TELLING_KEYS = ("error", "message", "detail", "code", "type", "metadata", "raw")
_FIGURE_KEYS = ("n_ctx", "n_prompt_tokens")
_LONGEST_TEXT = 2000


class Overflow(Struct, frozen=True):
    """Each figure is None where the error does not give it."""

    limit: int | None = None  # of prompt and cap together
    count: int | None = None  # of the prompt, as the upstream counts
    excess: int | None = None


def read_overflow(status: int, body: bytes) -> Overflow | None:
    if status not in STATUSES:
        return None
    text = " ".join(_statements(body.decode(errors="replace"))).lower()
    if not _SIGNS.search(text) or _LOOK_ALIKES.search(text):
        return None
    count = _figure(text, *_COUNTS)
    if count and "resulted in" not in text:
        count += _figure(text, _BESIDE) or 0
    return Overflow(_figure(text, *_LIMITS), count, _figure(text, _EXCESS))


def _statements(value: Any, depth: int = 0) -> Iterator[str]:
    if depth > 10:
        return
    if isinstance(value, str):
        # OpenRouter passes on its provider's error as a string.
        nested = wire.parsed(value)
        yield from _statements(nested, depth + 1) if isinstance(nested, dict | list) else [value[:_LONGEST_TEXT]]
    elif isinstance(value, list) and value:
        yield from _statements(value[0], depth + 1)
    elif isinstance(value, dict):
        yield from (f"{key}={value[key]}" for key in _FIGURE_KEYS if type(value.get(key)) is int)
        for key in _TELLING_KEYS:
            yield from _statements(value.get(key), depth + 1)


def _figure(text: str, *patterns: str) -> int | None:
    found = next(filter(None, (re.search(pattern, text) for pattern in patterns)), None)
    return (int(found[1].replace(",", "")) or None) if found else None
