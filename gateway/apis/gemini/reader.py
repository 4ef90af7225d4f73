"""Reads and prices a generateContent request."""

import functools
from typing import Any, ClassVar

from gateway import wire
from gateway.apis.base.calls import OpenCalls
from gateway.apis.base.edits import Path
from gateway.apis.base.reader import SPEAKERS, UNKNOWN_SPEAKER, Reader
from gateway.apis.gemini.results import MEDIA, RESPONSE, remove_references, unwrapped, value_tokens
from gateway.apis.gemini.spelling import in_camel_case, keys_of
from gateway.errors import BadRequest
from gateway.layouts import Place
from gateway.prompt.parts import Attachment, Part, Prose
from gateway.prompt.results import Result
from gateway.prompt.turns import ANSWER, CALL, RESULT, SYSTEM, USER, Pin, Role, Turn
from gateway.wire import Json, amount, listed, text_or_none

_FRAMING = 2  # tokens around each turn
_CALL_FRAMING = 4  # and around each call or result
_SPEAKERS = SPEAKERS | dict.fromkeys(("model", "Model", "MODEL"), SPEAKERS["assistant"]) | {"": SPEAKERS["user"]}
_SCHEMA_KEYS = ("responseSchema", "responseJsonSchema", "responseFormat")
# What the provider ran by itself: 1 for a call, and -1 for its result.
_SERVER_TOOLS = {"executableCode": 1, "codeExecutionResult": -1, "toolCall": 1, "toolResponse": -1}


class GeminiReader(Reader):
    """A list with one element may be written as that element, as Google's own examples do."""

    text_types = (None,)
    bills_signatures: ClassVar[bool] = True

    def read(self) -> None:
        body, keys = self.body, keys_of(self.body)
        self._open_calls = OpenCalls()
        self._signatures: list[tuple[int, str]] = []  # since the user began the exchange, each with its turn's place
        self._stored = bool(body.get(keys.get("cachedContent", "")))
        self.exact = False  # Google publishes no rules for the framing
        if system := body.get(key := keys.get("systemInstruction", "")):
            self.turns.append(self._read_turn(-1, system, (key,), SYSTEM, "system"))
        if type(body.get("contents")) is dict:
            self._read_content(-1, body["contents"], ("contents",))
        else:
            for index, content in enumerate(self.messages("contents")):
                self._read_content(index, content, ("contents", index))
        self._price_signatures()
        self.read_framing()
        if tools := body.get("tools"):
            choice = in_camel_case(body.get(keys.get("toolConfig", "")))
            names = in_camel_case(choice.get("functionCallingConfig")).get("allowedFunctionNames")
            self.fixed["tools"] = self.bounded_tools(tools) + self.unknown(names)
        config = in_camel_case(body.get(keys.get("generationConfig", "")))
        in_camel_case(config.get("thinkingConfig"))
        if tokens := sum([self.bounded_schema(config[key]) for key in _SCHEMA_KEYS if config.get(key)]):
            self.fixed["schema"] = tokens

    def _read_content(self, index: int, content: Json, at: Path) -> None:
        name = content.get("role") or ""
        role, place = _SPEAKERS.get(name, UNKNOWN_SPEAKER) if type(name) is str else UNKNOWN_SPEAKER
        if role is ANSWER:
            self._open_calls.begin_step()
        turn = self._read_turn(index, content, at, role, place)
        if turn.role is USER and self._signatures and self.turns[-1].role is ANSWER:
            self._signatures.clear()  # those of finished exchanges are not billed
        self.turns.append(turn)

    def _read_turn(self, index: int, content: Any, at: Path, role: Role, place: Place | None) -> Turn:
        if type(content) is not dict:
            raise BadRequest(f"`{at[0]}` must be an object with `parts`")
        parts, path = content.get("parts"), (*at, "parts")
        if type(parts) is not list:
            parts, paths = listed(parts), [path] * (parts is not None)
        else:
            paths = [(*path, 0)] if len(parts) == 1 else [(*path, number) for number in range(len(parts))]
        if len(parts) == 1 and type(only := parts[0]) is dict and len(only) == 1 and type(only.get("text")) is str:
            path = (*paths[0], "text")
            turn = self.turn(index, role, only["text"], path, place, _FRAMING)
            return self.from_user(turn, only["text"], path) if role is USER else turn

        self._blocks_read: list[Part] = []
        self._hidden_work: dict[Path, int] = {}  # the tokens of each thought, and of each use of a server tool
        self._server_calls: dict[Path, int] = {}
        self._role = role
        for part, its_path in zip(parts, paths, strict=True):
            self._read_part(part, its_path)
        blocks = tuple(self._blocks_read)
        turn = self.turn(index, self._role, blocks, path, place if self._role is role else None, _FRAMING)
        if self._hidden_work and len(self._hidden_work) < len(parts):
            self._let_answer_outlast(turn)
        if self._stored and turn.results and not any([each.role is CALL for each in self.turns[-1:]]):
            turn.pin = Pin.NEEDED  # its call is in the cache
        return self.from_user(turn, blocks, path) if role is USER and (turn.prose or turn.role is USER) else turn

    def _read_part(self, part: Any, path: Path) -> None:
        blocks = self._blocks_read
        if type(part) is not dict:
            blocks.append(Part(path, self.unknown(part)))
            return
        keys = keys_of(part)
        if (key := keys.pop("thoughtSignature", None)) and type(part[key]) is str:
            self._signatures.append((len(self.turns), part[key]))
        is_thought = keys.pop("thought", None) and part["thought"]
        if (key := keys.get("functionCall")) and type(part[key]) is dict:
            blocks.append(Part(path, self._call_tokens(part[keys.pop("functionCall")])))
        elif (key := keys.get("functionResponse")) and type(part[key]) is dict:
            self._read_result(part[keys.pop("functionResponse")], (*path, key))
        elif is_thought or not keys.keys().isdisjoint(_SERVER_TOOLS):
            media = self._read_media(part, keys, path)
            tokens = self.unknown({name: part[key] for name, key in keys.items()}) + (media.tokens if media else 0)
            blocks.append(Part(path, tokens))
            self._hidden_work[path] = tokens
            if not is_thought:
                self._server_calls[path] = sum([_SERVER_TOOLS.get(name, 0) for name in keys])
            return
        elif type(text := part.get("text")) is str:
            del keys["text"]
            if text:  # a stream's last signature comes with empty text
                blocks.append(Prose((*path, "text"), 0, text, text, self.counter))
        elif media := self._read_media(part, keys, path):
            blocks.append(media)
        if keys and (others := {name: part[key] for name, key in keys.items() if part[key] is not None}):
            self.additive = False  # they go if the text or the media beside them does
            blocks.append(Part(path, self.unknown(others)))

    def _call_tokens(self, call: Json) -> int:
        name, arguments = text_or_none(call.get("name")) or "", wire.compact(call.get("args"))
        self._open_calls.add(call.get("id"), (name, arguments))
        if self._role is ANSWER:
            self._role = CALL
        streamed = call.get("partialArgs") or call.get("partial_args")
        return self.count(name) + self.count(arguments) + _CALL_FRAMING + (self.unknown(streamed) if streamed else 0)

    def _read_result(self, function: Json, at: Path) -> None:
        self._role = RESULT
        tool, response, path = text_or_none(function.get("name")) or "", function.get(RESPONSE), (*at, RESPONSE)
        name, framing = function.get("id") or tool, self.count(tool) + _CALL_FRAMING
        if function.get(MEDIA):
            result = self._result_with_media(function, at, tool)
        else:
            way, value, wrapping = unwrapped(response, tool, self.counter)
            framing += wrapping
            if type(value) is str:
                result = self.result(value, path + way, name)
            else:
                result = self.result(wire.compact(value), path + way, name)
                result.bill_by(functools.partial(value_tokens, self.counter, tool, not way))
        result.call = self._open_calls.answered(function.get("id"), tool)
        self._blocks_read += (Part(at, framing), result)

    def _result_with_media(self, function: Json, at: Path, tool: str) -> Result:
        """Its media stays or goes as one, since no note can stand among it."""
        self.additive = False
        if remove_references not in self.repair_rules:
            self.repair_rules.append(remove_references)
        tokens = 0
        for part in listed(function[MEDIA]):
            media = self._read_media(part, keys_of(part), ()) if type(part) is dict else None
            tokens += media.tokens if media else self.unknown(part)
        text, path = wire.compact(function.get(RESPONSE) or {}), (*at, RESPONSE)
        blocks = Prose(path, 0, text, text, self.counter), self.attachment(tokens, (*at, MEDIA))
        result = self.result(blocks, path, function.get("id") or tool)
        result.bill_by(functools.partial(value_tokens, self.counter, tool, True))
        return result

    def _read_media(self, part: Json, keys: dict[str, str], path: Path) -> Part | None:
        """Takes the keys that it has read out of `keys`."""
        name = next((name for name in ("inlineData", "fileData") if type(part.get(keys.get(name, ""))) is dict), None)
        if name is None:
            return None
        blob = in_camel_case(part[keys.pop(name)])
        media_type, data = text_or_none(blob.get("mimeType")) or "", text_or_none(blob.get("data"))
        kind = media_type.partition("/")[0].lower()
        if data is not None:  # Google's SDK writes base64 in the alphabet for URLs
            data = f"data:{media_type[:100]};base64,{data.replace('-', '+').replace('_', '/')}"
        media = self.read_block({"type": kind if kind in ("image", "audio") else "file", "url": data or "gs:"}, path)
        resolution = in_camel_case(part.get(keys.pop("mediaResolution", "")))
        if "ULTRA" in str(resolution.get("level")):
            media.tokens *= 2
        media.tokens = max(media.tokens, self._unscaled(amount(resolution, "numTokens")))
        media.tokens += self.unknown(blob.get("displayName"))
        return media

    def _let_answer_outlast(self, turn: Turn) -> None:
        """Makes thoughts, and an answer's use of server tools, an attachment, so that a trim can keep the rest."""
        if turn.role is not ANSWER:  # whose signatures the provider may demand
            return
        work = self._hidden_work
        if sum(self._server_calls.values()):  # a result may come a turn later than its call
            work = {path: tokens for path, tokens in work.items() if path not in self._server_calls}
        if work and (turn.prose or turn.attachments):
            first, *further = work
            turn.attachments = [*turn.attachments, Attachment(first, sum(work.values()), further_ids=further)]

    def _price_signatures(self) -> None:
        """AI Studio bills the thoughts that a signature stands for, as long as their exchange lasts."""
        if not (self.bills_signatures and self.family.signature_characters):
            return
        for position, signature in self._signatures:
            if position < len(self.turns):
                self.turns[position].tokens += self._unscaled(int(len(signature) / self.family.signature_characters))


class VertexReader(GeminiReader):
    bills_signatures = False
