"""Hits as JSON records: documents beside the messages, and the arrays that retrieval tools return."""

import math
from collections.abc import Sequence
from typing import Any

from gateway import wire
from gateway.prompt.hits import BlockHit, Hit, InlineHit, as_name
from gateway.prompt.json_cut import json_in, omitted
from gateway.prompt.parts import Change, Form, PartId, Prose
from gateway.tokens.counter import Counter

_TEXT_KEYS = ("content", "text", "page_content", "snippet", "chunk", "passage")
_SOURCE_KEYS = ("source", "file_id", "document_id", "doc_id", "filename", "file_name", "url")
_SCORE_KEYS = ("score", "relevance_score", "similarity")
# A distance marks a search result but gives no order: some stores put a similarity there.
_RANK_KEYS = (*_SCORE_KEYS, "distance")


class RecordHit(InlineHit, gc=False):
    """One search result of the JSON array that a string spells."""

    records: list[Any]  # the whole array
    text: Prose  # its passage, whose id goes on from the string's with the way into the array

    def passage(self) -> str:
        return self.text.text

    def markup_tokens(self) -> int:
        return self.tokens - self.text.tokens

    def rewritten(self, passage: str) -> Form:
        return Form(self, self.markup_tokens() + self.counter.count(passage), (Change(self, passage),))

    def string_after(self, changes: Sequence[Change]) -> str:
        records: dict[object, Any] = dict(enumerate(self.records))
        for change in changes:
            assert isinstance(change.part, RecordHit)
            number, *keys = change.part.text.id[len(self.within.id) :]
            if change.text is None:
                del records[number]
            else:
                records[number] = _with_value(records[number], keys, change.text)
        dropped = len(self.records) - len(records)
        return wire.compact([*records.values(), *([omitted(dropped, "results")] if dropped else [])])


def record_hit(record: Any, at: PartId, counter: Counter) -> BlockHit | None:
    """A string, or an object whose passage is its usual text field or else its longest one."""
    fields, text_at = record, at
    if isinstance(record, dict) and isinstance(record.get("data"), dict):  # Cohere's form
        fields, text_at = record["data"], (*at, "data")
    if isinstance(fields, dict):
        texts = {key: text for key, text in fields.items() if isinstance(text, str) and key != "id"}
        if not texts:
            return None
        key = next((key for key in _TEXT_KEYS if key in texts), None) or max(texts, key=lambda key: len(texts[key]))
        text, text_at = texts[key], (*text_at, key)
        name = as_name(record.get("id")) or next(filter(None, map(as_name, map(record.get, _SOURCE_KEYS))), None)
        score = next((_finite(record[key]) for key in _SCORE_KEYS if key in record), None)
        markup = {field: value for field, value in fields.items() if field != key}
        markup_tokens = counter.count(wire.compact([markup, key, record.get("id") if fields is not record else 0]))
    elif isinstance(record, str):
        text, name, score, markup_tokens = record, None, None, 4
    else:
        return None
    if not text or text.isspace():
        return None
    passage = Prose(text_at, counter.count(text), text, text, counter)
    return BlockHit(at, markup_tokens + passage.tokens, counter, name, score, False, False, [passage])


def split_records(string: Prose) -> tuple[Prose, list[Hit]]:
    """Where a string is an array of search results: what is left of it without them, and the hits."""
    records = json_in(string.whole) if string.whole[:64].lstrip().startswith("[") else None
    if not records or not all(map(_is_search_result, records)):
        return string, []
    counter = string.counter
    found = filter(None, [record_hit(record, (*string.id, n), counter) for n, record in enumerate(records)])
    hits = [
        RecordHit(hit.id, hit.tokens, counter, hit.name, hit.score, False, False, string, records, hit.passages[0])
        for hit in found
    ]
    if not hits:
        return string, []
    left = hits[0].string_after([Change(hit, None) for hit in hits])
    return Prose(string.id, counter.count(left), left, string.whole, counter), [*hits]


def _is_search_result(record: Any) -> bool:
    """Only where that is sure: dropping a row of other data would lose it."""
    if not isinstance(record, dict) or not any(isinstance(record.get(key), str) for key in _TEXT_KEYS):
        return False
    sourced = any(key in record for key in _SOURCE_KEYS)
    return (
        "page_content" in record
        or (sourced and any(key in record for key in _RANK_KEYS))
        or ("source" in record and "file_id" in record)
    )


def _with_value(holder: Any, keys: Sequence[str | int], value: str) -> Any:
    return holder | {keys[0]: _with_value(holder[keys[0]], keys[1:], value)} if keys else value


def _finite(value: Any) -> float | None:
    number = wire.number(value)
    return number if number is not None and math.isfinite(number) else None
