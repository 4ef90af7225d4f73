"""Hits as JSON records: top-level `documents`, and the arrays that retrieval tools return."""

from typing import Any

from gateway import wire
from gateway.edits import Path
from gateway.prompt.hits import BlockHit, finite, label
from gateway.prompt.parts import Counter

_TEXT_KEYS = ("content", "text", "page_content", "snippet", "chunk", "passage")
_SOURCE_KEYS = ("source", "file_id", "document_id", "doc_id", "filename", "file_name", "url")
_SCORE_KEYS = ("score", "relevance_score", "similarity")
# A distance marks a search result but gives no order: some stores put a similarity there.
_RANK_KEYS = (*_SCORE_KEYS, "distance")


def record_hit(record: Any, path: Path, counter: Counter) -> BlockHit | None:
    """A string, or an object whose passage is its usual text field or else its longest one."""
    fields, inner = record, path
    if isinstance(record, dict) and isinstance(record.get("data"), dict):  # Cohere's form
        fields, inner = record["data"], (*path, "data")
    if isinstance(fields, dict):
        texts = {key: text for key, text in fields.items() if isinstance(text, str) and key != "id"}
        if not texts:
            return None
        key = next((key for key in _TEXT_KEYS if key in texts), None) or max(texts, key=lambda key: len(texts[key]))
        text, inner = texts[key], (*inner, key)
        name = label(record.get("id")) or next(filter(None, map(label, map(record.get, _SOURCE_KEYS))), None)
        score = next((finite(record[key]) for key in _SCORE_KEYS if key in record), None)
        markup = {field: value for field, value in fields.items() if field != key}
        markup_tokens = counter.count(wire.compact([markup, key, record.get("id") if fields is not record else 0]))
    elif isinstance(record, str):
        text, name, score, markup_tokens = record, None, None, 4
    else:
        return None
    if not text or text.isspace():
        return None
    return BlockHit(markup_tokens + counter.count(text), counter, name, score, False, False, path, [(inner, text)])


def is_retrieved(record: Any) -> bool:
    """Whether a record of a tool's result is surely a search result. Dropping a row of other data would lose it."""
    if not isinstance(record, dict) or not any(isinstance(record.get(key), str) for key in _TEXT_KEYS):
        return False
    sourced = any(key in record for key in _SOURCE_KEYS)
    return (
        "page_content" in record
        or (sourced and any(key in record for key in _RANK_KEYS))
        or ("source" in record and "file_id" in record)
    )
