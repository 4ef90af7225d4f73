"""Works out how much of each prompt a provider would have served from its cache.

A prompt is reduced to a chain of hashes, so the cache holds no text. It is the best case: real caches sometimes miss.
"""

import bisect
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from msgspec import Struct

from gateway import wire
from gateway.apis.base.api import Api, Usage
from gateway.apis.base.reader import Reading
from gateway.wire import Json, dig, listed

_CHUNK_BYTES = 512  # about the 128 tokens in which OpenAI matches
_LOOKBACK = 20  # blocks before a mark, in which Anthropic looks for an earlier entry
_REMEMBERED = 400_000  # hashes in each of two generations, about 200 MB of distinct text
_MARK = "cache_control"
_MINUTE, _HOUR, _DAY = 60, 3600, 86400


class Rules(Struct, frozen=True):
    least: int  # tokens, below which nothing is cached
    needs_marks: bool


# By model, since routers pass marks on in any API. The first match wins.
_RULES = [
    (re.compile(r"claude.*(haiku-4|opus-4[.-][56])"), Rules(4096, True)),
    (re.compile(r"claude.*(opus|fable|mythos)-5"), Rules(512, True)),
    (re.compile(r"claude"), Rules(1024, True)),
    (re.compile(r""), Rules(1024, False)),
]


class Footprint(Struct, frozen=True, array_like=True):
    """A prompt as a cache sees it: the places where a match may end."""

    tokens: int
    least: int
    hashes: list[int]  # of all that comes before each place
    reach: list[int]  # the tokens before each
    marks: list[tuple[int, int]] | None  # each one's place and lifetime; None where the provider needs none
    lifetime: int  # in seconds, without marks


def footprint(reading: Reading, api: Api, model: str, tenant: str, tokens: int) -> Footprint:
    """`tokens` is what the whole prompt is billed."""
    body, name = reading.body, model.lower()
    rules = next(rules for pattern, rules in _RULES if pattern.search(name))
    scale = tokens / max(reading.tokens, 1)
    chunks: list[bytes] = []
    reach: list[int] = []
    marks: list[tuple[int, int]] = []
    done = 0.0
    for values, cost in _sections(reading, api) if tokens >= rules.least else ():
        if rules.needs_marks:
            blocks = [block for value in values for block in _blocks(value)]
            marks += [(len(chunks) + number, _lifetime(mark)) for number, (_, mark) in enumerate(blocks) if mark]
            pieces = [data for data, _ in blocks]
        else:
            data = wire.write(values)
            pieces = [data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES)]
        ends = list(accumulate(map(len, pieces)))
        rate = cost * scale / max(ends[-1] if ends else 0, 1)
        reach += [int(done + end * rate) for end in ends]
        chunks += pieces
        done += cost * scale
    if chunks and body.get(_MARK):
        marks.append((len(chunks) - 1, _lifetime(body[_MARK])))
    chain = hash((tenant, name))
    hashes = [chain := hash((chain, chunk)) for chunk in chunks]
    lifetime = _DAY if body.get("prompt_cache_retention") == "24h" else 10 * _MINUTE
    return Footprint(tokens, rules.least, hashes, reach, marks if rules.needs_marks else None, lifetime)


class PromptCache:
    def __init__(self) -> None:
        self._recent: dict[int, float] = {}  # when each hash expires
        self._earlier: dict[int, float] = {}

    def bill(self, prompt: Footprint, now: float) -> Usage:
        """Prompts must come in the order of their times."""
        if len(self._recent) > _REMEMBERED:
            self._earlier, self._recent = self._recent, {}
        return self._automatic(prompt, now) if prompt.marks is None else self._marked(prompt, prompt.marks, now)

    def _automatic(self, prompt: Footprint, now: float) -> Usage:
        """Every beginning of every prompt is kept."""
        if not prompt.hashes:
            return Usage(prompt.tokens)
        held = bisect.bisect(prompt.hashes, False, key=lambda key: not self._holds(key, now))
        read = prompt.reach[held - 1] if held and prompt.reach[held - 1] >= prompt.least else 0
        self._recent.update(dict.fromkeys(prompt.hashes, now + prompt.lifetime))
        return Usage(prompt.tokens, read, cache_write=prompt.tokens - read)

    def _marked(self, prompt: Footprint, marks: list[tuple[int, int]], now: float) -> Usage:
        """Only the beginnings that end at a mark are kept."""
        hashes, reach = prompt.hashes, prompt.reach
        marks = [(place, lifetime) for place, lifetime in marks if reach[place] >= prompt.least]
        near = [(place, lifetime) for mark, lifetime in marks for place in range(max(mark - _LOOKBACK, 0), mark + 1)]
        hit = max([entry for entry in near if self._holds(hashes[entry[0]], now)], default=None)
        read = reach[hit[0]] if hit else 0
        for place, lifetime in [hit, *marks] if hit else marks:
            self._recent[hashes[place]] = max(now + lifetime, self._recent.get(hashes[place], 0))
        written = max([read, *(reach[place] for place, _ in marks)]) - read
        for_an_hour = max([read, *(reach[place] for place, lifetime in marks if lifetime == _HOUR)]) - read
        return Usage(prompt.tokens, read, cache_write=written, cache_write_1h=for_an_hour)

    def _holds(self, key: int, now: float) -> bool:
        return (self._recent.get(key) or self._earlier.get(key, 0)) > now


def _sections(reading: Reading, api: Api) -> Iterator[tuple[list[Any], int]]:
    """The tools and the system text, and then each turn, with their tokens."""
    body = reading.body
    turns = listed(body.get(api.turns_key))
    costs = [0] * len(turns)
    for turn in reading.turns:
        if 0 <= turn.index < len(turns):
            costs[turn.index] += turn.tokens
    keys = sorted(api.prompt_keys - {api.turns_key}, key=lambda key: (key != "tools", key))
    if head := [value for key in keys for value in listed(body.get(key))]:
        yield head, reading.tokens - sum(costs)
    for value, cost in zip(turns, costs, strict=True):
        yield [value], cost


def _blocks(value: Any) -> Iterator[tuple[bytes, Any]]:
    """Each block of a message, or a tool or a text as one block, with its mark."""
    role = dig(value, "role")
    for block in listed(value.get("content")) if role else [value]:
        marks: list[Any] = []
        yield wire.write([role, _unmarked(block, marks)]), next(filter(None, marks), None)
    if role and (rest := {key: held for key, held in value.items() if key not in ("role", "content", _MARK)}):
        yield wire.write(rest), value.get(_MARK)


def _unmarked(block: Any, marks: list[Any]) -> Any:
    """Clients move their marks in each request, and turn a string into a text block to carry one."""
    if not isinstance(block, dict):
        return block
    marks.append(block.get(_MARK))
    if block.get("type") == "text":
        return block.get("text")
    plain: Json = {key: value for key, value in block.items() if key != _MARK}
    if "content" in block:
        plain["content"] = [_unmarked(inner, marks) for inner in listed(block["content"])]
    return plain


def _lifetime(mark: Any) -> int:
    return _HOUR if dig(mark, "ttl") == "1h" else 5 * _MINUTE
