"""What an upstream's error says, whatever wraps it, as plain words and figures."""

import functools
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from gateway import wire

FIGURE = r"(?<![\w.#/-])(\d{1,3}(?:,\d{3}){1,3}|\d{2,12})(?!\w|[.,]\d{3}\b|\.\d|-(?!token)\w)"
# The cap, as servers call it. One that translates requests uses its own name, and not the one that it was sent.
CAP_NAMES = re.compile(
    r"\bmax(?:imum)? (?:number of )?(?:completion |output |new |generated )?tokens?\b(?! allowed)"
    r"|\b(?:output|completion) tokens?\b|\b(?:num|n) predict\b"
)

# Only these are read, since an error may also echo the prompt.
_TELLING_KEYS = re.compile(
    r"errors?|(?:error|status)?_?(?:message|msg)|details?|description|loc|param|field(?:violations)?|code|type|metadata"
    r"|raw|base_resp",
    re.IGNORECASE,
)
_FIGURE_KEYS = ("n_ctx", "n_prompt_tokens")
_LONGEST_TEXT = 2000
_MOST_MEMBERS = 20  # of a list or an object
_DEEPEST = 10
_NOISE = re.compile(
    r"""['"]input['"]: [\[{].*|input_value=.*"""  # the request, as pydantic echoes it
    r"|https?://\S+|\b(?:(?:request|trace)[ _-]?id|ref):? *\S+"
    r"|\(2013\)",  # MiniMax's error code, which stands where a figure would
    re.IGNORECASE | re.DOTALL,
)
# Inside a name, inside a range such as [1,8192], and where Chinese meets a name or a figure.
_WORD_BORDER = re.compile(r"_|(?<=[a-z])(?=[A-Z])|(?<=\[\d,)|(?<=[!-~])(?=[一-鿿])|(?<=[一-鿿])(?=[!-~])")
_QUOTES = re.compile(r"[`'\"]")
_LIMIT_CUES = (
    r"\bmax|\blimit|\ballow|\bexceed|\bsupport|\b(?:less )?than\b|\b(?:at most|up to|between|range|n ctx)\b"
    r"|\bcontext (?:length|size|window)|<=|≤|>|\[[01],|超过|最大|上限"
)
# What stands between a cue and its figure stays within a clause, and does not introduce the request's own size.
_GAP = r"(?:(?!\d{3}|\. |[;|]|\b(?:by|but|got|given|requested|received|provided|too)\b).){0,45}?"
_COMPARED = r"(?: tokens)?\)? ?(?:\+|>|exceed|must|cannot|is (?:too|\w+er)\b)"  # what follows a size, and not a limit
_LIMIT = re.compile(
    rf"(?:{_LIMIT_CUES}){_GAP}{FIGURE}(?!{_COMPARED})"
    rf"|> {FIGURE}|{FIGURE}(?=(?:[ -]tokens?)? (?:maximum|limit|(?:of )?context|window)\b)"
)


def complaint_in(body: bytes) -> str:
    """In lower case, with `max_tokens` and `maxTokens` alike as `max tokens`."""
    complaint, room = [], 2 * _LONGEST_TEXT
    for statement in _statements(body.decode(errors="replace"), 0):
        complaint.append(as_words(_NOISE.sub(" ", statement)))
        if (room := room - len(statement) - 1) <= 0:
            break
    return " | ".join(complaint)


def as_words(text: str) -> str:
    return " ".join(_QUOTES.sub("", _WORD_BORDER.sub(" ", text)).lower().split())


@functools.lru_cache(maxsize=256)
def field_words(name: str) -> str:
    """For the gateway's own names, which are few."""
    return as_words(name)


def stated_limits(complaint: str) -> Iterator[tuple[int, str]]:
    """Each figure that is given as a limit, with the words that introduce it."""
    for found in _LIMIT.finditer(CAP_NAMES.sub("cap", complaint)):
        yield as_number(found[1] or found[2] or found[3]), found[0]


def as_number(figure: str) -> int:
    return int(figure.replace(",", ""))


def _statements(value: Any, depth: int) -> Iterator[str]:
    if depth > _DEEPEST:
        return
    if isinstance(value, str):
        # OpenRouter passes on its provider's error as a string.
        if isinstance(nested := wire.parsed(value), dict | list):
            yield from _statements(nested, depth + 1)
        elif not value.isdigit():  # an error's code is no figure
            yield value[:_LONGEST_TEXT]
    elif isinstance(value, list):
        for each in value[:_MOST_MEMBERS]:
            yield from _statements(each, depth + 1)
    elif isinstance(value, dict):
        yield from (f"{key}={value[key]}" for key in _FIGURE_KEYS if type(value.get(key)) is int)
        for key in filter(_TELLING_KEYS.fullmatch, islice(value, _MOST_MEMBERS)):
            yield from _statements(value[key], depth + 1)
