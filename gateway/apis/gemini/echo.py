"""The echo model's reply, as this API writes it."""

from collections.abc import Iterator

from gateway.apis.base.echo import Echo, Reply, data_event
from gateway.wire import Json


class GeminiEcho(Echo):
    def streams(self, request: Json, path: str) -> bool:
        return path.endswith(":streamgeneratecontent")

    def answer(self, reply: Reply) -> Json:
        return _response(reply, reply.text, is_last=True)

    def events(self, reply: Reply, request: Json) -> Iterator[bytes]:
        *pieces, last = reply.pieces() or [""]
        yield from (data_event(_response(reply, piece, is_last=False)) for piece in pieces)
        yield data_event(_response(reply, last, is_last=True))

    def text_in(self, answer: Json) -> str:
        return str(answer["candidates"][0]["content"]["parts"][0]["text"])


def _response(reply: Reply, text: str, *, is_last: bool) -> Json:
    candidate: Json = {"content": {"role": "model", "parts": [{"text": text}]}, "index": 0}
    usage = {"promptTokenCount": reply.prompt_tokens}
    if is_last:
        candidate["finishReason"] = "MAX_TOKENS" if reply.capped else "STOP"
        usage["candidatesTokenCount"] = reply.tokens
    usage["totalTokenCount"] = sum(usage.values())
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": reply.model, "responseId": "echo"}
