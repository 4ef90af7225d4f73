"""Tells an upstream's "too long" from its other errors, and reads the figures in it.

Every provider words it differently, but all say three things: what is too long (the prompt), by which measure (tokens,
or the model's context), and that it is too much.
"""

import re

from msgspec import Struct

from gateway.apis.complaint import CAP_NAMES, FIGURE, as_number, stated_limits

# llama.cpp has answered with 500, and TGI answers with 422. A 429 is always a quota.
STATUSES = frozenset((400, 413, 422, 500))

_PROMPT = r"\b(?:prompts?|inputs?|messages?|conversation|history)\b|输入|提示|消息"
_SUBJECT = re.compile(rf"{_PROMPT}|(?:^|\| |\b(?:the|your|this|in) )request\b|\btotal (?:number of )?tokens?\b")
_MEASURE = re.compile(r"\btokens?\b|\bcontext\b|\bmodel len|\bsequence length|上下文")
_TOO_MUCH = re.compile(
    r"\btoo (?:long|large|big|many)\b|\bexceed|\boverflow|\b(?:longer|larger|greater|more|less|fewer) than\b"
    r"|\b(?:above|over|beyond|past) the\b|\breduce\b|\bshorten\b|\b(?:not|t) fit\b|\bis full\b|<=|\d(?: tokens)? > \d"
    r"|\bmax(?:imum)? (?:\w+ ){0,2}length\b|\bcontext \w+ is (?:only )?\d|should be \[1,|超|过长|太长"
)
# These are subject and measure at once, unless it is the cap that is compared with them.
_WINDOW = re.compile(
    r"\bcontext (?:length|window|size|limit|(?:the )?overflow)|\btoken limit|\btoo many tokens|\bmodel len"
    r"|\bsequence length|上下文"
)
# A bare length counts only where it is the prompt's own, and no other unit is named.
_PROMPTS_LENGTH = re.compile(
    rf"(?:{_PROMPT})(?: \w+){{0,3}} ?(?:too long|length|长度|过长|太长|超长)|length of (?:\w+ ){{0,2}}(?:{_PROMPT})"
)
_OTHER_UNITS = re.compile(r"\b(?:bytes?|[kmg]i?b|characters?|string|array|items?|audio|video|url|id|name)\b|\[\d+\]")
_NOT_THE_PROMPT = re.compile(
    r"\b(?:invalid|bad) request(?: error| message \w+)?|\binput (?:validation|should)\b|\berror message\b"
    r"|\bprompt cach\w+|\bbudget tokens\b|\bcontext (?:deadline|cancel\w+|management)"
    r"|\b(?:access|auth\w*|api|bearer|session|unexpected) token\b"
)
_QUOTAS = re.compile(
    r"rate.?limit|\bper (?:sec|min|hour|day|month)|\b[tr]p[md]\b|\b(?:dai|week|month)ly\b|quota|\bcredits?\b"
    r"|\bbalance\b|\bbilling\b|throttl|too many requests|please wait|配额|余额|频率|每分钟"
)
_OTHER_CAUSES = re.compile(r"out of memory|\bvalid json\b|\bfilter|\bpolicy\b|\bmoderation\b")
_DERIVED_CAP = "max tokens must be at least 1, got -"  # old vLLM derives the cap as the window less the prompt

# The first that matches counts, so a prompt's own size comes before a total that includes the cap. vLLM's "at least N"
# only restates the limit.
_SIZE = rf"(?<!at least ){FIGURE}"
_COUNTS = (
    rf"resulted in {_SIZE}",
    rf"{_SIZE}(?: tokens)? (?:in the messages|of text input|in (?:your|the) prompt|from the input)",
    rf"{_SIZE} (?:inputs? tokens|prompt tokens|\+ \d+ >)",
    rf"prompt tokens[:=] ?{_SIZE}",
)
# Billed with the prompt, but listed apart from its messages.
_BESIDE = rf"(?:in the messages|of text input), {FIGURE} (?:in the functions|of tool input)"
_EXCESS = rf"\bby {FIGURE}"
_SMALLEST_WINDOW = 64


class Overflow(Struct, frozen=True):
    """Each figure is None where the error does not give it."""

    limit: int | None = None  # of prompt and cap together
    count: int | None = None  # of the prompt, as the upstream counts
    excess: int | None = None


def read_overflow(status: int, complaint: str) -> Overflow | None:
    if status not in STATUSES or not _says_too_long(complaint):
        return None
    limit = next((figure for figure, _ in stated_limits(complaint) if figure >= _SMALLEST_WINDOW), None)
    return Overflow(limit, _count(complaint, limit), next(iter(_figures(_EXCESS, complaint)), None))


def is_about_quota(complaint: str) -> bool:
    return _QUOTAS.search(complaint) is not None


def _says_too_long(complaint: str) -> bool:
    if _DERIVED_CAP in complaint:
        return True
    text, caps = CAP_NAMES.subn("cap", _NOT_THE_PROMPT.sub("-", complaint))
    if is_about_quota(text) or _OTHER_CAUSES.search(text) or not _TOO_MUCH.search(text):
        return False
    return bool(
        (_SUBJECT.search(text) and _MEASURE.search(text))
        or (_WINDOW.search(text) and not caps)
        or (_PROMPTS_LENGTH.search(text) and not _OTHER_UNITS.search(text))
    )


def _count(complaint: str, limit: int | None) -> int | None:
    for pattern in _COUNTS:
        for count in _figures(pattern, complaint):
            if "resulted in" not in complaint:
                count += sum(_figures(_BESIDE, complaint))
            if count != limit:
                return count
    if limit is None or CAP_NAMES.search(complaint):
        return None
    return max([figure for figure in _figures(rf"(?<!by ){_SIZE}", complaint) if figure > limit], default=None)


def _figures(pattern: str, complaint: str) -> list[int]:
    return [figure for found in re.findall(pattern, complaint) if (figure := as_number(found))]
