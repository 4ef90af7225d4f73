"""Reads and prices a request to Ollama's own chat route."""

from typing import Any

from gateway import wire
from gateway.apis.base.calls import OpenCalls
from gateway.apis.base.edits import Path
from gateway.apis.base.reader import FRAMING, SPEAKERS, UNKNOWN_SPEAKER, Reader
from gateway.errors import BadRequest
from gateway.prompt.parts import OMITTED, Attachment, Part, Prose
from gateway.prompt.turns import ANSWER, CALL, RESULT, USER, Turn
from gateway.wire import Json, listed, text_or_none

IMAGES_WENT = f"\n{OMITTED}"  # ends the text of a message that lost images
_KEYS = frozenset(("role", "content", "thinking", "images", "tool_calls", "tool_name", "tool_call_id"))
_CALL_KEYS = frozenset(("function", "id", "type"))
_FUNCTION_KEYS = frozenset(("name", "arguments", "index"))


class OllamaReader(Reader):
    def read(self) -> None:
        body = self.body
        self._open_calls = OpenCalls()
        self._call_framing = FRAMING + self.allowance(self.family.hidden_call)
        if body.get("messages") is not None:  # without any, it only loads or unloads the model
            for index, message in enumerate(self.messages("messages")):
                self.turns.append(self._read_message(index, message))
        self.read_framing()
        if tools := body.get("tools"):
            self.fixed["tools"] = self.bounded_tools(tools)
        if isinstance(schema := body.get("format"), dict):
            self.fixed["schema"] = self.bounded_schema(schema)

    def _read_message(self, index: int, message: Json) -> Turn:
        if not _KEYS.issuperset(message):
            _refuse_other_case(message)
        name, content, path = message.get("role"), message.get("content"), ("messages", index, "content")
        name = name.lower() if type(name) is str else ""
        if message.get("images"):
            content = self._with_images(content, message["images"], path)
        if name == "tool":
            return self._read_result(index, message, content, path)
        role, place = SPEAKERS.get(name, UNKNOWN_SPEAKER)
        turn = self.turn(index, role, content, path, place, FRAMING)
        if role is USER:
            turn = self._from_user(turn, content, path)
        if calls := message.get("tool_calls"):
            self._open_calls.begin_step()
            turn.tokens += sum(map(self._call_tokens, listed(calls)))
            if role is ANSWER:
                turn.role = CALL
        if thinking := message.get("thinking"):
            turn.tokens += (tokens := self.unknown(thinking))
            if turn.role is CALL or (role is ANSWER and message.get("content")):
                turn.attachments = [*turn.attachments, Attachment((*turn.id, "thinking"), tokens)]
        return turn

    def _read_result(self, index: int, message: Json, content: Any, path: Path) -> Turn:
        call_id, tool = message.get("tool_call_id"), message.get("tool_name")
        result = self.result(content, path, call_id or tool)
        result.call = self._open_calls.answered(call_id, tool)
        tokens = FRAMING + result.tokens + (self.count(tool) if type(tool) is str else 0)
        if "thinking" in message or "tool_calls" in message:  # which a template may show in any role
            tokens += self.unknown([message.get("thinking"), message.get("tool_calls")])
        return Turn(path[:2], tokens, index, RESULT, (), (result,))

    def _from_user(self, turn: Turn, content: Any, path: Path) -> Turn:
        if not (type(content) is str and content.endswith(IMAGES_WENT)):
            return self.from_user(turn, content, path)
        # The note shows that this was a screenshot's caption, as it would in a block of its own.
        own, turn.prose = turn.prose, [*turn.prose, Prose(path, 0, OMITTED, OMITTED, self.counter)]
        read = self.from_user(turn, content, path)
        turn.prose = own
        return read

    def _with_images(self, text: Any, images: Any, path: Path) -> tuple[Part, ...]:
        self.additive = False  # one note stands for all that go
        if type(images) is not list or not isinstance(text, str | None):
            raise BadRequest(f"`messages[{path[1]}]` must have a string in `content`, and a list in `images`")
        parts: list[Part] = [Prose(path, 0, text, text, self.counter)] if text else []
        for number, image in enumerate(images):
            block = {"type": "image", "data": text_or_none(image)}
            parts.append(self.read_block(block, (*path[:2], "images", number)))
        return tuple(parts)

    def _call_tokens(self, call: Any) -> int:
        function = call.get("function") if type(call) is dict and _CALL_KEYS.issuperset(call) else None
        if not (type(function) is dict and _FUNCTION_KEYS.issuperset(function) and type(function.get("name")) is str):
            return self.unknown(call) + self._call_framing
        name, arguments = function["name"], wire.compact(function.get("arguments"))
        self._open_calls.add(call.get("id"), (name, arguments))
        return self.count(name) + self.count(arguments) + self._call_framing


def _refuse_other_case(message: Json) -> None:
    """Ollama matches keys in any letter case, so it would read one that the gateway passed over."""
    for key in message.keys() - _KEYS:
        if key.casefold() in _KEYS:
            raise BadRequest(f"write the key `{key}` as `{key.casefold()}`")
