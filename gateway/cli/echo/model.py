"""Answers with the sentence of the prompt that best matches the question, so a reply proves what arrived."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from gateway.allocate.relevance.sentences import sentences
from gateway.allocate.relevance.terms import matches, rarities, terms
from gateway.apis.base.api import Dialect, amount
from gateway.config.budget import Budget
from gateway.fitting import attempt
from gateway.tokens.counter import counter_for
from gateway.wire import Json

_TEXT_KEYS = ("system", "instructions", "messages", "input", "content", "text", "output")
_TAG = re.compile(r"<[^<>\n]*>")
_NO_BUDGET = Budget()


class Reply(Struct):
    model: Any
    text: str
    capped: bool
    prompt_tokens: int
    tokens: int

    def pieces(self) -> list[str]:
        """The text as a stream delivers it."""
        return re.findall(r"(?s).{1,8}", self.text)


def reply_to(body: Json, dialect: Dialect) -> Reply:
    """Raises BadRequest."""
    prompt_tokens = attempt(body, _NO_BUDGET, dialect).report.tokens.before
    counter = counter_for("o200k_base", 0)
    whole = _best_sentence(body)
    cap = min(filter(None, [amount(body, field) for field in dialect.cap_fields]), default=None)
    text = whole if cap is None else counter.beginning(whole, cap)
    return Reply(body.get("model"), text, text != whole, prompt_tokens, counter.count(text))


def _best_sentence(body: Json) -> str:
    said = [part.strip() for text in _texts(body) for part in sentences(_TAG.sub("\n", text)) if part.strip()]
    if not said:
        return "The prompt holds no text."
    question = next((part for part in reversed(said) if part.endswith(("?", "？"))), said[-1])
    others = [part for part in said if part != question]
    asked = terms(question)
    shared = [terms(part) & asked for part in others]
    scores = matches(shared, rarities(shared))
    return others[scores.index(max(scores))] if any(scores) else question


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value if isinstance(value, list) else map(value.get, _TEXT_KEYS):
            yield from _texts(part)
