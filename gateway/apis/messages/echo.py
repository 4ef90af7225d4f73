"""The echo model's reply, as this API writes it."""

from collections.abc import Iterator

from gateway.apis.base.echo import Echo, Reply, named_event
from gateway.wire import Json


class MessagesEcho(Echo):
    def answer(self, reply: Reply) -> Json:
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

    def events(self, reply: Reply, request: Json) -> Iterator[bytes]:
        whole = self.answer(reply)
        begun = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
        yield named_event("message_start", message=whole | begun)
        yield named_event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        for piece in reply.pieces():
            yield named_event("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})
        yield named_event("content_block_stop", index=0)
        end = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield named_event("message_delta", delta=end, usage={"output_tokens": reply.tokens})
        yield named_event("message_stop")

    def text_in(self, answer: Json) -> str:
        return str(answer["content"][0]["text"])
