"""The echo model's reply, as this API writes it."""

from collections.abc import Iterator

from gateway.apis.base.echo import Echo, Reply, named_event
from gateway.wire import Json


class ResponsesEcho(Echo):
    def answer(self, reply: Reply) -> Json:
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

    def events(self, reply: Reply, request: Json) -> Iterator[bytes]:
        whole = self.answer(reply)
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
            yield named_event(f"response.{kind}", sequence_number=number, **fields)

    def text_in(self, answer: Json) -> str:
        return str(answer["output"][0]["content"][0]["text"])


class CompactionEcho(ResponsesEcho):
    def streams(self, request: Json, path: str) -> bool:
        return False

    def answer(self, reply: Reply) -> Json:
        summary = {"type": "compaction", "id": "cmp_echo", "encrypted_content": reply.text}
        usage = super().answer(reply)["usage"]
        return {
            "id": "resp_echo",
            "object": "response.compaction",
            "created_at": 0,
            "output": [summary],
            "usage": usage,
        }

    def text_in(self, answer: Json) -> str:
        return str(answer["output"][0]["encrypted_content"])
