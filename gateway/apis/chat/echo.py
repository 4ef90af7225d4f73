"""The echo model's reply, as this API writes it."""

from collections.abc import Iterator

from gateway.apis.base.echo import Echo, Reply, data_event
from gateway.wire import Json, dig


class ChatEcho(Echo):
    def answer(self, reply: Reply) -> Json:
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

    def events(self, reply: Reply, request: Json) -> Iterator[bytes]:
        whole = self.answer(reply)
        chunk = whole | {"object": "chat.completion.chunk", "usage": None}
        deltas = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in reply.pieces()), {}]
        for delta in deltas:
            finish = None if delta else whole["choices"][0]["finish_reason"]
            yield data_event(chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
        if dig(request, "stream_options", "include_usage"):
            yield data_event(chunk | {"choices": [], "usage": whole["usage"]})
        yield b"data: [DONE]\n\n"

    def text_in(self, answer: Json) -> str:
        return str(answer["choices"][0]["message"]["content"])
