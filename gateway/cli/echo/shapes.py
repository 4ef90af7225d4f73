"""A reply as each API writes it, whole and as events."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from gateway import wire
from gateway.apis.base.api import dig
from gateway.cli.echo.model import Reply
from gateway.wire import Json


class Shape(Struct):
    whole: Callable[[Reply], Json]
    events: Callable[[Reply, Json], Iterator[bytes]]  # also takes the request
    text_in: Callable[[Json], str]  # of a whole reply


def _event(kind: str, **fields: Any) -> bytes:
    return b"event: %b\n%b" % (kind.encode(), _data({"type": kind, **fields}))


def _data(value: Json) -> bytes:
    return b"data: %b\n\n" % wire.write(value)


def _completion(reply: Reply) -> Json:
    message = {"role": "assistant", "content": reply.text}
    return {
        "id": "chatcmpl-echo",
        "object": "chat.completion",
        "created": 0,
        "model": reply.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "length" if reply.capped else "stop"}],
        "usage": {
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": reply.tokens,
            "total_tokens": reply.prompt_tokens + reply.tokens,
        },
    }


def _completion_events(reply: Reply, request: Json) -> Iterator[bytes]:
    whole = _completion(reply)
    chunk = whole | {"object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in reply.pieces()), {}]
    for delta in deltas:
        finish = None if delta else whole["choices"][0]["finish_reason"]
        yield _data(chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
    if dig(request, "stream_options", "include_usage"):
        yield _data(chunk | {"choices": [], "usage": whole["usage"]})
    yield b"data: [DONE]\n\n"


def _response(reply: Reply) -> Json:
    status = "incomplete" if reply.capped else "completed"
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    return {
        "id": "resp_echo",
        "object": "response",
        "created_at": 0,
        "model": reply.model,
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if reply.capped else None,
        "output": [{"type": "message", "id": "msg_echo", "role": "assistant", "status": status, "content": [part]}],
        "usage": {
            "input_tokens": reply.prompt_tokens,
            "output_tokens": reply.tokens,
            "total_tokens": reply.prompt_tokens + reply.tokens,
        },
    }


def _response_events(reply: Reply, request: Json) -> Iterator[bytes]:
    whole = _response(reply)
    [item] = whole["output"]
    [part] = item["content"]
    begun = {"status": "in_progress"}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events: list[tuple[str, Json]] = [
        ("created", {"response": whole | begun | {"output": [], "usage": None, "incomplete_details": None}}),
        ("output_item.added", {"output_index": 0, "item": item | begun | {"content": []}}),
        ("content_part.added", {**place, "part": part | {"text": ""}}),
        *(("output_text.delta", {**place, "delta": piece, "logprobs": []}) for piece in reply.pieces()),
        ("output_text.done", {**place, "text": reply.text, "logprobs": []}),
        ("content_part.done", {**place, "part": part}),
        ("output_item.done", {"output_index": 0, "item": item}),
        (whole["status"], {"response": whole}),
    ]
    for number, (kind, fields) in enumerate(events):
        yield _event(f"response.{kind}", sequence_number=number, **fields)


def _message(reply: Reply) -> Json:
    return {
        "id": "msg_echo",
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [{"type": "text", "text": reply.text}],
        "stop_reason": "max_tokens" if reply.capped else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": reply.prompt_tokens, "output_tokens": reply.tokens},
    }


def _message_events(reply: Reply, request: Json) -> Iterator[bytes]:
    whole = _message(reply)
    begun = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
    yield _event("message_start", message=whole | begun)
    yield _event("content_block_start", index=0, content_block={"type": "text", "text": ""})
    for piece in reply.pieces():
        yield _event("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})
    yield _event("content_block_stop", index=0)
    end = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield _event("message_delta", delta=end, usage={"output_tokens": reply.tokens})
    yield _event("message_stop")


SHAPES = {
    "chat": Shape(_completion, _completion_events, lambda whole: whole["choices"][0]["message"]["content"]),
    "responses": Shape(_response, _response_events, lambda whole: whole["output"][0]["content"][0]["text"]),
    "messages": Shape(_message, _message_events, lambda whole: whole["content"][0]["text"]),
}
