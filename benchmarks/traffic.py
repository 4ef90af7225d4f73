"""Seeded requests for the benchmarks. Their text never repeats, so only what a real client would resend is cached."""

import base64
import functools
import itertools
import json
import random
import re
import struct
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import toktok
import yaml

from gateway.apis import APIS

Json = dict[str, Any]

CONFIGS = Path(__file__).parents[1] / "config"
SHIPPED = yaml.safe_load((CONFIGS / "gateway.yaml").read_bytes())["chat"]
AGENTS = yaml.safe_load((CONFIGS / "agents.yaml").read_bytes())["chat"]
PATHS = {name: api.path for name, api in APIS.items()}


@functools.cache
def _vocabulary(pattern: str) -> tuple[list[str], list[float]]:
    """The matching tokens of o200k, with Zipf's weights by rank."""
    encoding = toktok._encoding("o200k_base")
    tokens = (encoding.decode_single_token_bytes(rank).decode(errors="replace") for rank in range(199_000))
    found = [token for token in tokens if re.fullmatch(pattern, token)]
    return found, list(itertools.accumulate(1 / rank for rank in range(20, len(found) + 20)))


@functools.cache
def _english_words() -> list[str]:
    return re.findall(r"[A-Za-z][a-z]+", " ".join(topics.values()))


@functools.cache
def _code() -> str:
    return "".join(file.read_text("utf-8") for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))


class Author(random.Random):
    """Each method writes about `size` bytes."""

    def english(self, size: int) -> str:
        """Words of Python's reference manual, with one in ten from the tokenizer's whole Latin vocabulary."""
        rare, weights = _vocabulary(r" [A-Za-z]{4,}")
        words = self.choices(_english_words(), k=size // 6) + self.choices(rare, cum_weights=weights, k=size // 60)
        self.shuffle(words)
        sentences = (" ".join(map(str.strip, words[at : at + 16])).capitalize() for at in range(0, len(words), 16))
        return ". ".join(sentences)[: size - 1] + "."

    def chinese(self, size: int) -> str:
        words, weights = _vocabulary(r"[\u4e00-\u9fff]{1,3}")
        drawn = self.choices(words, cum_weights=weights, k=size // 3)
        clauses = ("".join(drawn[at : at + 9]) + "，。"[at % 2] for at in range(0, len(drawn), 9))
        return "".join(clauses)[: size // 3]

    def code(self, size: int) -> str:
        start = self.randrange(len(_code()) - size)
        return _code()[start : start + size]


def _request(api: str, system: str, messages: list[Json], **fields: Any) -> Json:
    if api == "responses":
        return {"model": "gpt-4o", "instructions": system, "input": messages, **fields}
    if api == "messages":
        return {"model": "claude-sonnet-4-5", "max_tokens": 4096, "system": system, "messages": messages, **fields}
    if api == "gemini":
        return {"systemInstruction": {"parts": [{"text": system}]}, "contents": list(map(_content, messages)), **fields}
    model = {"model": "llama3.2", "stream": False} if api == "ollama" else {"model": "gpt-4o"}
    return model | {"messages": [{"role": "system", "content": system}, *messages], **fields}


def _content(message: Json) -> Json:
    role = "user" if message["role"] == "user" else "model"
    return {"role": role, "parts": message.get("parts") or [{"text": message["content"]}]}


def _history(write: Callable[[int], str], count: int) -> list[Json]:
    return [{"role": ("user", "assistant")[number % 2], "content": write(400)} for number in range(count)]


def small(author: Author, **fields: Any) -> Iterator[Json]:
    while True:
        yield _request("chat", "Be brief.", _history(author.english, 3), **fields)


LAYOUTS: dict[str, tuple[str, str, str]] = {  # what opens the hits, each hit, and what closes them
    "hit": ("<context>\n", '<hit id="{id}" source="notes-{id}.pdf" score="{score:.3f}">{text}</hit>\n', "</context>\n"),
    "open-webui": ("<context>\n", '<source id="{id}" name="notes-{id}.pdf">{text}</source>\n', "</context>\n"),
    "llamaindex": ("Context:\n" + "-" * 21 + "\n", "file_path: {id}.pdf\n\n{text}\n\n", "-" * 21 + "\nQuery: "),
}


def rag(
    author: Author, api: str = "chat", script: str = "english", layout: str = "hit", scale: int = 1
) -> Iterator[Json]:
    """Ten turns, ten passages of 2 KB and a question, each times `scale`."""
    write, (opening, each, closing) = getattr(author, script), LAYOUTS[layout]
    while True:
        hits = "".join(each.format(id=n, score=author.random(), text=write(2100)) for n in range(10 * scale))
        question = {"role": "user", "content": opening + hits + closing + write(90)}
        yield _request(api, "Answer from the sources.", [*_history(write, 10 * scale), question])


def image(author: Author) -> Iterator[Json]:
    """A PNG of 200 KB beside the question."""
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 1024, 768)
    for body in small(author):
        url = "data:image/png;base64," + base64.b64encode(header + author.randbytes(200_000)).decode()
        parts = [{"type": "text", "text": author.english(90)}, {"type": "image_url", "image_url": {"url": url}}]
        body["messages"][-1]["content"] = parts
        yield body


def _step(api: str, key: str, path: str, said: str, result: str) -> list[Json]:
    function = {"name": "read_file", "arguments": json.dumps({"path": path})}
    if api == "responses":
        call, output = {"type": "function_call", **function}, {"type": "function_call_output", "output": result}
        return [{"role": "assistant", "content": said}, call | {"call_id": key}, output | {"call_id": key}]
    if api == "messages":
        use = {"type": "tool_use", "id": key, "name": "read_file", "input": {"path": path}}
        answer = {"type": "tool_result", "tool_use_id": key, "content": result}
        return [
            {"role": "assistant", "content": [{"type": "text", "text": said}, use]},
            {"role": "user", "content": [answer]},
        ]
    if api == "gemini":
        use = {"functionCall": {"name": "read_file", "args": {"path": path}}, "thoughtSignature": key}
        answer = {"functionResponse": {"name": "read_file", "response": {"output": result}}}
        return [{"role": "assistant", "parts": [{"text": said}, use]}, {"role": "user", "parts": [answer]}]
    calls = [{"id": key, "function": {"name": "read_file", "arguments": {"path": path}}}]
    if api == "chat":
        calls = [{"id": key, "type": "function", "function": function}]
    return [
        {"role": "assistant", "content": said, "tool_calls": calls},
        {"role": "tool", "tool_call_id": key, "content": result},
    ]


def agent(author: Author, api: str = "chat", steps: int = 120, growth: int = 30) -> Iterator[Json]:
    """A coding agent with a new task every 40 steps. Each conversation is sent `growth` times, as it grows."""
    schema = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
    functions = [{"name": f"tool_{number}", "description": author.english(400)} for number in range(8)]
    tools = {
        "chat": [{"type": "function", "function": function | {"parameters": schema}} for function in functions],
        "responses": [function | {"type": "function", "parameters": schema} for function in functions],
        "messages": [function | {"input_schema": schema} for function in functions],
        "gemini": [{"functionDeclarations": [function | {"parameters": schema} for function in functions]}],
    }["chat" if api == "ollama" else api]
    while True:
        system, messages = author.english(4000), list[Json]()
        for number in range(steps + growth):
            if number % 40 == 0:
                messages += _history(author.english, 3)[1 if number else 2 :]
            result = (author.code if number % 3 else author.english)(author.randint(300, 4700))
            messages += _step(api, f"call_{author.getrandbits(64):x}", f"src/{number}.py", author.english(100), result)
            if number >= steps:
                yield _request(api, system, list(messages), tools=tools)


@dataclass(frozen=True)
class Workload:
    bodies: Callable[[Author], Iterator[Json]]
    requests: int = 100  # in each round
    api: str = "chat"
    budget: Json = field(default_factory=lambda: SHIPPED)
    tenants: int = 1
    quota_store: bool = False

    def rounds(self, seed: int) -> Iterator[list[bytes]]:
        bodies = self.bodies(Author(seed))
        while True:
            yield [json.dumps(body, ensure_ascii=False).encode() for body in itertools.islice(bodies, self.requests)]


def _with(bodies: Callable[..., Iterator[Json]], **options: Any) -> Callable[[Author], Iterator[Json]]:
    return functools.partial(bodies, **options)


USUAL = {
    "small": Workload(small, 300),
    "rag": Workload(rag),
    "rag-zh": Workload(_with(rag, script="chinese")),
    "agent": Workload(agent, 30, budget=AGENTS),
    "stream": Workload(_with(small, stream=True, stream_options={"include_usage": True}), 3),
}
_OTHER_APIS = [api for api in PATHS if api != "chat"]
_VARIANTS: dict[str, tuple[Json, Json]] = {  # the arguments of `rag`, and the budget's further keys
    **{api: ({"api": api}, {}) for api in _OTHER_APIS},
    "open-webui": ({"layout": "open-webui"}, {}),
    "llamaindex": ({"layout": "llamaindex"}, {"layouts": ["llamaindex"]}),
    "relevance": ({}, {"context_selection": "relevance"}),
    "relevance-zh": ({"script": "chinese"}, {"context_selection": "relevance"}),
    "recall": ({}, {"history_selection": "relevance"}),
    "tokenizer-file": ({}, {"tokenizer": None}),  # the path is an option of the benchmark
}
FURTHER = {
    "rag-x10": Workload(_with(rag, scale=10), 10),
    "rag-zh-x10": Workload(_with(rag, script="chinese", scale=10), 10),
    **{
        f"rag-{name}{'-x10' * (scale > 1)}": Workload(
            _with(rag, scale=scale, **options), 100 // scale, options.get("api", "chat"), SHIPPED | keys
        )
        for name, (options, keys) in _VARIANTS.items()
        for scale in (1, 10)
    },
    **{f"agent-{api}": Workload(_with(agent, api=api), 30, api, AGENTS) for api in _OTHER_APIS},
    "agent-x10": Workload(_with(agent, steps=1200), 10, budget=AGENTS),
    "agent-cold-1mb": Workload(_with(agent, steps=360, growth=1), 5, budget=AGENTS),
    "image": Workload(image, 50),
    "small-1000-tenants": Workload(small, 1000, tenants=1000),
    "small-redis": Workload(small, 300, quota_store=True),
}
WORKLOADS = USUAL | FURTHER
