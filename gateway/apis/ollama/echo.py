"""The echo model's reply, as this API writes it."""

from collections.abc import Iterator

from gateway import wire
from gateway.apis.base.echo import Echo, Reply
from gateway.wire import Json


class OllamaEcho(Echo):
    def streams(self, request: Json, path: str) -> bool:
        return request.get("stream") is not False

    def answer(self, reply: Reply) -> Json:
        return _response(reply, reply.text) | {
            "done": True,
            "done_reason": "length" if reply.capped else "stop",
            "prompt_eval_count": reply.prompt_tokens,
            "eval_count": reply.tokens,
        }

    def events(self, reply: Reply, request: Json) -> Iterator[bytes]:
        last = self.answer(reply) | {"message": _response(reply, "")["message"]}
        for event in (*(_response(reply, piece) for piece in reply.pieces()), last):
            yield wire.write(event) + b"\n"

    def text_in(self, answer: Json) -> str:
        return str(answer["message"]["content"])


def _response(reply: Reply, text: str) -> Json:
    message = {"role": "assistant", "content": text}
    return {"model": reply.model, "created_at": "1970-01-01T00:00:00Z", "message": message, "done": False}
