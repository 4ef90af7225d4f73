"""Reads and prices a generateContent request."""

import functools
from typing import Any, ClassVar

from msgspec import Struct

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
_NO_PART = object()
_CALL_FIELDS = frozenset(("name", "args", "id"))
_CALL_KEYS, _RESULT_KEYS = ("functionCall", "function_call"), ("functionResponse", "function_response")
# What nearly every part is, by its keys in their order.
_USUAL_PARTS: dict[tuple[str, ...], str] = {(key,): key for key in ("text", *_CALL_KEYS, *_RESULT_KEYS)} | {
    keys: call
    for call, signature in zip(_CALL_KEYS, ("thoughtSignature", "thought_signature"), strict=True)
    for keys in ((call, signature), (signature, call))
}


class _Found(Struct):
    """In the parts of one turn, so far."""

    role: Role
    blocks: list[Part] = []
    hidden_work: dict[Path, int] = {}  # the tokens of each thought, and of each use of a server tool
    server_calls: dict[Path, int] = {}


class GeminiReader(Reader):
    """A list with one element may be written as that element, as Google's own examples do."""

    text_types = (None,)
    bills_signatures: ClassVar[bool] = True

    def read(self) -> None:
        body, keys = self.body, keys_of(self.body)
        self._open_calls = OpenCalls()
        self._name_tokens = functools.cache(self.count)  # a loop repeats a few names and keys
        self._signatures: list[tuple[int, int]] = []  # in this exchange: each one's turn, and its length
        self._signature_characters = self.family.signature_characters * self.bills_signatures
        self._stored = bool(body.get(keys.get("cachedContent", "")))
        self.exact = False  # Google publishes no rules for the framing
        if system := body.get(key := keys.get("systemInstruction", "")):
            if type(system) is not dict:
                raise BadRequest(f"`{key}` must be an object with `parts`")
            self.turns.append(self._any_turn(-1, system.get("parts"), (key,), SYSTEM, "system"))
        in_list = type(body.get("contents")) is not dict
        self._read_contents(self.messages("contents") if in_list else [body["contents"]], in_list=in_list)
        self._price_signatures()
        self.read_framing()
        if tools := body.get("tools"):
            choice = in_camel_case(body.get(keys.get("toolConfig", "")))
            names = in_camel_case(choice.get("functionCallingConfig")).get("allowedFunctionNames")
            self.fixed["tools"] = self._tools(tools) + self.unknown(names)
        config = in_camel_case(body.get(keys.get("generationConfig", "")))
        in_camel_case(config.get("thinkingConfig"))
        if tokens := sum([self.bounded_schema(config[key]) for key in _SCHEMA_KEYS if config.get(key)]):
            self.fixed["schema"] = tokens

    def _tools(self, tools: Any) -> int:
        """Gemini writes a definition out wherever it is referred to, which was seen to double a schema."""
        written = wire.compact(tools)
        return self.count(written) * (2 if '"$ref"' in written else 1)

    def _read_contents(self, contents: list[Json], *, in_list: bool) -> None:
        turns = self.turns
        for index, content in enumerate(contents):
            name, parts = content.get("role") or "", content.get("parts")
            at = ("contents", index) if in_list else ("contents",)
            role, place = _SPEAKERS.get(name, UNKNOWN_SPEAKER) if type(name) is str else UNKNOWN_SPEAKER
            if role is ANSWER:
                self._open_calls.begin_step()
            turn = None
            if in_list and type(parts) is list and 0 < (size := len(parts)) <= 2 and type(last := parts[-1]) is dict:
                turn = self._usual_turn(at, index, role, place, parts[0] if size == 2 else _NO_PART, last)
            turn = turn or self._any_turn(index, parts, at, role, place)
            if self._signatures and turn.role is USER and turns and turns[-1].role is ANSWER:
                self._signatures.clear()  # those of finished exchanges are not billed
            elif self._stored and turn.results and not (turns and turns[-1].role is CALL):
                turn.pin = Pin.NEEDED  # its call is in the cache
            turns.append(turn)

    def _usual_turn(self, at: Path, index: int, role: Role, place: Place | None, first: Any, last: Json) -> Turn | None:
        """A text, a result, or a call with or without a text before it. Takes half the time that `_any_turn` does."""
        kind, is_alone = _USUAL_PARTS.get(tuple(last)), first is _NO_PART
        if is_alone and kind == "text" and type(text := last["text"]) is str:
            turn = self.turn(index, role, text, path := ("contents", index, "parts", 0, "text"), place, _FRAMING)
            return self.from_user(turn, text, path) if role is USER else turn
        if kind is None or type(function := last[kind]) is not dict:
            return None
        if is_alone and kind in _RESULT_KEYS:
            result, framing = self._read_result(function, ("contents", index, "parts", 0, kind))
            return Turn(at, _FRAMING + framing + result.tokens, index, RESULT, (), (result,))
        if role is not ANSWER or kind not in _CALL_KEYS:
            return None
        if is_alone:
            turn = Turn(at, _FRAMING, index, CALL)
        elif type(first) is dict and len(first) == 1 and type(text := first.get("text")) is str:
            turn = self.turn(index, CALL, text, ("contents", index, "parts", 0, "text"), None, _FRAMING)
        else:
            return None
        turn.tokens += self._call_tokens(function)
        if self._signature_characters:
            self._note_signature(last.get("thoughtSignature") or last.get("thought_signature"))
        return turn

    def _any_turn(self, index: int, parts: Any, at: Path, role: Role, place: Place | None) -> Turn:
        path = (*at, "parts")
        if type(parts) is dict and len(parts) == 1 and type(parts.get("text")) is str:
            turn = self.turn(index, role, parts["text"], (*path, "text"), place, _FRAMING)
            return self.from_user(turn, parts["text"], (*path, "text")) if role is USER else turn
        found = _Found(role)
        for number, part in enumerate(listed(parts)):
            self._read_part(part, (*path, number) if type(parts) is list else path, found)
        blocks = tuple(found.blocks)
        turn = self.turn(index, found.role, blocks, path, place if found.role is role else None, _FRAMING)
        if found.hidden_work and turn.role is ANSWER:  # beside calls, the provider may demand their signatures
            _let_answer_outlast(turn, found)
        return self.from_user(turn, blocks, path) if role is USER and (turn.prose or turn.role is USER) else turn

    def _read_part(self, part: Any, path: Path, found: _Found) -> None:
        blocks = found.blocks
        if type(part) is not dict:
            blocks.append(Part(path, self.unknown(part)))
            return
        keys = keys_of(part)
        self._note_signature(part.get(keys.pop("thoughtSignature", "")))
        is_thought = keys.pop("thought", None) and part["thought"]
        if (key := keys.get("functionCall")) and type(part[key]) is dict:
            blocks.append(Part(path, self._call_tokens(part[keys.pop("functionCall")])))
            found.role = CALL if found.role is ANSWER else found.role
        elif (key := keys.get("functionResponse")) and type(part[key]) is dict:
            result, framing = self._read_result(part[keys.pop("functionResponse")], (*path, key))
            blocks += (Part(path, framing), result)
            found.role = RESULT
        elif is_thought or not keys.keys().isdisjoint(_SERVER_TOOLS):
            media = self._read_media(part, keys, path)
            tokens = self.unknown({name: part[key] for name, key in keys.items()}) + (media.tokens if media else 0)
            blocks.append(Part(path, tokens))
            found.hidden_work[path] = tokens
            if not is_thought:
                found.server_calls[path] = sum([_SERVER_TOOLS.get(name, 0) for name in keys])
            return
        elif type(text := part.get("text")) is str:
            del keys["text"]
            if text:  # a stream's last signature comes with empty text
                blocks.append(Prose((*path, "text"), 0, text, text, self.counter))
        elif media := self._read_media(part, keys, path):
            blocks.append(media)
        if others := {name: part[key] for name, key in keys.items() if part[key] is not None}:
            self.additive = False  # they go if the text or the media beside them does
            blocks.append(Part(path, self.unknown(others)))

    def _note_signature(self, signature: Any) -> None:
        if self._signature_characters and type(signature) is str:
            self._signatures.append((len(self.turns), len(signature)))

    def _call_tokens(self, call: Json) -> int:
        name, arguments = name if type(name := call.get("name")) is str else "", wire.compact(call.get("args"))
        self._open_calls.add(call.get("id"), (name, arguments))
        tokens = self._name_tokens(name) + self.count(arguments) + _CALL_FRAMING
        if _CALL_FIELDS.issuperset(call):
            return tokens
        return tokens + self.unknown({key: value for key, value in call.items() if key not in _CALL_FIELDS})

    def _read_result(self, function: Json, at: Path) -> tuple[Result, int]:
        """Also gives the tokens around it."""
        tool, call_id = tool if type(tool := function.get("name")) is str else "", function.get("id")
        framing = self._name_tokens(tool) + _CALL_FRAMING
        if function.get(MEDIA):
            result = self._result_with_media(function, at, tool)
        else:
            path, value, wrapping = unwrapped(function.get(RESPONSE), (*at, RESPONSE), tool, self._name_tokens)
            framing += wrapping
            if type(value) is str:
                result = self.result(value, path, call_id or tool)
            else:
                result = self.result(wire.compact(value), path, call_id or tool)
                result.bill_by(functools.partial(value_tokens, self.counter, tool, len(path) == len(at) + 1))
        result.call = self._open_calls.answered(call_id, tool)
        return result, framing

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
        self.additive = False  # a note is priced with a seam that it may not have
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

    def _price_signatures(self) -> None:
        """Gemini bills the thoughts that a signature stands for, as long as their exchange lasts."""
        for position, length in self._signatures:
            self.turns[position].tokens += self._unscaled(int(length / self._signature_characters))


class FreeSignaturesReader(GeminiReader):
    bills_signatures = False


def _let_answer_outlast(answer: Turn, found: _Found) -> None:
    """Makes its thoughts and its use of server tools an attachment, so that a trim can keep the rest."""
    work = found.hidden_work
    if sum(found.server_calls.values()):  # a result may come a turn later than its call
        work = {path: tokens for path, tokens in work.items() if path not in found.server_calls}
    if work and (answer.prose or answer.attachments):
        first, *further = work
        answer.attachments = [*answer.attachments, Attachment(first, sum(work.values()), further_ids=further)]
