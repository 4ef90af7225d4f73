"""Gemini's and Ollama's billing and rules, stated a second time with none of the product's code."""

import json
import math
import re
from itertools import pairwise

from tests.support import vocabularies
from tests.support.anatomy import HIT, OMITTED, PLACEHOLDER, parsed
from tests.support.cuts import ends_kept, is_choice_of_lines, is_cut_result, is_passage_of

# The scale, and the billed tokens of an image of one pixel.
MODELS = {"gemini-2.5-flash": (1.15, 258), "gemini-3-pro": (1.15, 1120), "llama3.2": (1.06, 3)}
_REFERENCE = {"$ref": "a.png"}


def member(value, name, default=None):
    """In either of Gemini's spellings."""
    return value.get(name, value.get(re.sub("[A-Z]", r"_\g<0>", name).lower(), default))


def turns_of(body):
    return body["contents"] if "contents" in body else body["messages"]


def parts_of(turn):
    return turn["parts"] if isinstance(turn["parts"], list) else [turn["parts"]]


def members_of(turn, name):
    return [found for part in parts_of(turn) if (found := member(part, name))]


def is_result(turn):
    return bool(members_of(turn, "functionResponse")) if "parts" in turn else turn["role"] == "tool"


def texts_of(turn):
    if "parts" not in turn:
        return [turn["content"]]
    return [part["text"] for part in parts_of(turn) if "text" in part and not part.get("thought")]


def cap_of(body):
    config = member(body, "generationConfig") or body.get("options") or {}
    return member(config, "maxOutputTokens", config.get("num_predict"))


# Billing


class Bill:
    def __init__(self, model, budget):
        scale, self._image = MODELS[model]
        self._by_model, self._signed = "tokenizer" not in budget, model == "gemini-3-pro"
        self._scale = budget.get("token_scale", scale if self._by_model else 1)
        self._encoding = budget.get("tokenizer", "o200k_base")

    def of(self, body):
        tokens = 3 + (self._gemini(body) if "contents" in body else self._ollama(body))
        return math.ceil(round(tokens * self._scale, 6))

    def _count(self, *values):
        return sum(
            vocabularies.count(each if isinstance(each, str) else _compact(each), self._encoding) for each in values
        )

    def _unscaled(self, billed):
        return math.ceil(billed / self._scale)

    def _allowance(self, billed):
        return self._unscaled(billed) if self._by_model else 0

    def _ollama(self, body):
        tokens = self._allowance(30) + (self._count(body["tools"]) + self._allowance(150) if "tools" in body else 0)
        for message in body["messages"]:
            tokens += 4 + self._count(message["content"]) + self._unscaled(self._image) * len(message.get("images", ()))
            tokens += 1 + self._count(message["thinking"]) if "thinking" in message else 0
            for call in message.get("tool_calls", ()):
                tokens += self._count(*call["function"].values()) + 4 + self._allowance(25)
        return tokens

    def _gemini(self, body):
        turns, system = body["contents"], member(body, "systemInstruction")
        tokens = self._count(body["tools"]) if "tools" in body else 0
        for turn in [system, *turns] if system else turns:
            tokens += 2 + self._count("".join(texts_of(turn))) + sum(map(self._part, parts_of(turn)))
        # Only the signatures since the last answer that a user's message follows.
        ends = [n for n, (a, b) in enumerate(pairwise(turns), 1) if _is_answer(a) and b["role"] == "user"]
        signatures = [each for turn in turns[max(ends, default=0) :] for each in members_of(turn, "thoughtSignature")]
        return tokens + self._signed * sum(self._unscaled(int(len(each) / 4.7)) for each in signatures)

    def _part(self, part):
        if call := member(part, "functionCall"):
            return 4 + self._count(call["name"], call["args"])
        if result := member(part, "functionResponse"):
            media = sum(map(self._part, result.get("parts", ())))
            return 4 + self._count(result["name"]) + self._value(result["response"], result["name"]) + media
        if part.get("thought"):
            return 2 + self._count("text", part["text"])
        return self._unscaled(self._image) if member(part, "inlineData") else 0

    def _value(self, value, tool):
        match value:
            case [only] if isinstance(only, str) or (isinstance(only, dict) and len(only) == 1):
                return 2 + self._value(only, tool)
            case {"name": name, **others} if name == tool and len(others) == 1:
                return 4 + self._count(tool) + self._value(others, tool)
            case dict() if len(value) == 1:
                return 2 + self._count(*value) + self._value(*value.values(), tool)
        return self._count(value)


def _is_answer(turn):
    return turn["role"] == "model" and not members_of(turn, "functionCall")


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace").decode()


# What the provider would refuse


def faults(body):
    turns = [turn for turn in turns_of(body) if turn["role"] != "system"]
    found = set(_gemini_faults(turns) if "contents" in body else _ollama_faults(turns))
    return found | {f"{turns[0]['role']} speaks first"} - {"user speaks first"}


def _gemini_faults(turns):
    def named(turn, kind):
        return [(each["name"], each.get("id")) for each in members_of(turn, kind)]

    nothing = {"role": "", "parts": []}
    for before, turn in pairwise([nothing, *turns, nothing]):
        if named(before, "functionCall") != named(turn, "functionResponse"):
            yield "calls and results differ"
        if named(turn, "functionCall") and before["role"] != "user":
            yield "a call follows no user turn"
        if named(turn, "functionCall") and not members_of(turn, "thoughtSignature"):
            yield "a call has no signature"
        if turn is not nothing and not (parts_of(turn) and all(parts_of(turn)) and all(texts_of(turn))):
            yield "a turn or a part is empty"
        for result in members_of(turn, "functionResponse"):
            if not isinstance(result["response"], dict):
                yield "a response is no object"
            if json.dumps(_REFERENCE) in json.dumps(result["response"]) and not result.get("parts"):
                yield "a reference has no media"
            if not all(member(part, "inlineData") for part in result.get("parts", ())):
                yield "a result's part is no media"


def _ollama_faults(turns):
    waiting = 0
    for turn in turns:
        if not isinstance(turn["content"], str) or not any(map(turn.get, ("content", "images", "tool_calls"))):
            yield "a message is empty"
        if (turn["role"] == "tool") != (waiting > 0):
            yield "calls and results differ"
        waiting = waiting - 1 if turn["role"] == "tool" else len(turn.get("tool_calls", ()))
    if waiting:
        yield "calls and results differ"


# What a trim may make of a turn. `is_cut` is whether the report says that the turn itself was.


def is_heir(new, old, is_cut):
    if new == old:
        return json.dumps(new) == json.dumps(old)
    if "parts" in old:
        same = json.dumps(new | {"parts": 0}) == json.dumps(old | {"parts": 0})
        return same and _are_parts_of(parts_of(new), parts_of(old), is_cut)
    lost = {key: 0 for key in old if key not in new or key in ("content", "images")}
    if json.dumps(old | lost) != json.dumps({key: new.get(key) for key in old} | lost) or new.keys() - old.keys():
        return False
    text, was = new["content"], old["content"]
    if new.get("images") != old.get("images"):
        text = was if text == OMITTED else text.removesuffix("\n" + OMITTED)
    if old["role"] == "tool":
        return _is_result_of(text, was)
    return (is_cut or new.keys() == old.keys()) and _is_text_of(text, was, is_cut)


def _are_parts_of(new, old, is_cut):
    if not new or not old:
        return not new and (not old or (is_cut and all("text" in part for part in old)))
    if _is_part_of(new[0], old[0], is_cut) and _are_parts_of(new[1:], old[1:], is_cut):
        return True
    return is_cut and "text" in old[0] and _are_parts_of(new, old[1:], is_cut)


def _is_part_of(new, old, is_cut):
    if (result := member(old, "functionResponse")) and (heir := member(new, "functionResponse")):
        others = [{key: each[key] for key in ("id", "name") if key in each} for each in (heir, result)]
        responses = [result["response"], result["response"] | {"shot": OMITTED}]
        return others[0] == others[1] and any(_is_value_of(heir["response"], each) for each in responses)
    if "text" in old and "text" in new:
        return new | {"text": ""} == old | {"text": ""} and _is_text_of(new["text"], old["text"], is_cut)
    return new == old or (is_cut and new == {"text": OMITTED} and bool(member(old, "inlineData")))


def _is_value_of(new, old):
    """At the depth where the tool's own output stands, or any above it."""
    texts = [each if isinstance(each, str) else _compact(each) for each in (new, old)]
    if _is_result_of(*texts):
        return True
    if isinstance(new, dict) and isinstance(old, dict):
        if list(new) == list(old) and all(_is_value_of(new[key], old[key]) for key in old):
            return True
        return list(new) == ["output"] and _is_value_of(new["output"], old)
    return isinstance(new, list) and isinstance(old, list) and len(new) == len(old) == 1 and _is_value_of(*new, *old)


def _is_result_of(new, old):
    rest = _with_hits_as_in(new, old)
    if new in (old, rest, PLACEHOLDER, OMITTED) or is_choice_of_lines(new, [old]):
        return True
    return is_cut_result(new, rest, True) or (parsed(old) != old and is_cut_result(new, old, True))


def _is_text_of(new, old, is_cut):
    rest = _with_hits_as_in(new, old)
    return new in (old, rest if rest.strip() else OMITTED) or (is_cut and bool(ends_kept(new, rest)))


def _with_hits_as_in(new, old):
    kept = {found["id"]: found for found in HIT.finditer(new)}

    def as_sent(found):
        heir = kept.get(found["id"])
        return heir[0] if heir and is_passage_of(heir["text"], found["text"], True) else ""

    return HIT.sub(as_sent, old)
