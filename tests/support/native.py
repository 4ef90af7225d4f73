"""Writes a Chat Completions request as Gemini's and Ollama's own clients would send it."""

import json
import re
from dataclasses import dataclass

from tests.support.anatomy import parsed, parts_of, text_of

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SIGNATURE = "c2ln" * 60
_READ = ("model", "messages", "tools", "documents", "max_tokens", "max_completion_tokens")


@dataclass(frozen=True)
class Habits:
    """What differs from client to client."""

    ids: bool = True  # on calls and results
    snake_case: bool = False
    lone_parts: bool = False  # a list of one part is written as that part
    wrapping: str = "output"  # of a result: `output`, `named`, or `parsed` where it is JSON
    media_in_results: bool = False


def as_ollama(body, habits=Habits(), model="llama3.2"):
    messages = []
    for message in [each for each in body["messages"] if each["role"] != "critic"]:
        content = message.get("content")
        written = _unknown(message) | {"role": message["role"], "content": text_of(content)}
        if images := [PIXEL for part in parts_of(content) if part["type"] == "image_url"]:
            written["images"] = images
        elif not (written["content"] or message.get("tool_calls")):
            written["content"] = "Go on."
        if message["role"] == "tool":
            written |= {"tool_call_id": message["tool_call_id"]} if habits.ids else {}
            written |= {"images": [PIXEL]} if habits.media_in_results else {}
        if thinking := message.get("reasoning_content"):
            written["thinking"] = thinking
        if message.get("tool_calls"):
            written["tool_calls"] = [
                _id(call, habits) | {"function": _function(call)} for call in message["tool_calls"]
            ]
        messages.append(written | ({"role": "system"} if message["role"] == "developer" else {}))
    tools = {"tools": body["tools"]} if "tools" in body else {}
    options = {"options": {"seed": 1, "num_predict": body["max_tokens"]}} if "max_tokens" in body else {}
    return _rest(body) | {"model": model, "messages": messages} | tools | options


def as_gemini(body, habits=Habits()):
    def key(name):
        return re.sub("[A-Z]", r"_\g<0>", name).lower() if habits.snake_case else name

    def parts(content):
        written = []
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else parts_of(content):
            image = {key("inlineData"): {key("mimeType"): "image/png", "data": PIXEL}}
            written += [{"text": part["text"]}] if "text" in part else [image] * (part["type"] == "image_url")
        return written

    def result(message):
        text = text_of(message["content"])
        value = parsed(text) if habits.wrapping == "parsed" else text
        response = value if isinstance(value, dict) else {"output": value}
        if habits.wrapping == "named":
            response = {"name": tools[message["tool_call_id"]], "content": [{"text": text}]}
        function = _id({"id": message["tool_call_id"]}, habits) | {"name": tools[message["tool_call_id"]]}
        if habits.media_in_results:
            response, function["parts"] = response | {"shot": {"$ref": "a.png"}}, parts([{"type": "image_url"}])
        return {key("functionResponse"): function | {"response": response}}

    written, contents, tools, before = _rest(body), [], {}, None
    for number, message in enumerate(body["messages"]):
        role = message["role"]
        if role == "tool":
            contents += [{"role": "user", "parts": []}] * (before != "tool")
            contents[-1]["parts"].append(result(message))
        elif role == "user":
            contents.append(_unknown(message) | {"role": "user", "parts": parts(message["content"]) or parts("Go on.")})
        elif role == "assistant":
            said = parts(message["content"])
            for call in message.get("tool_calls", ()):
                tools[call["id"]], arguments = _function(call).values()
                said.append({key("functionCall"): _id(call, habits) | {"name": tools[call["id"]], "args": arguments}})
            said[-len(message.get("tool_calls", "1"))][key("thoughtSignature")] = SIGNATURE
            thoughts = (
                [{"text": message["reasoning_content"], "thought": True}] if "reasoning_content" in message else []
            )
            contents.append({"role": "model", "parts": thoughts + said})
        elif number == 0:
            written[key("systemInstruction")] = {"parts": parts(message["content"])}
        before = role
    for content in contents if habits.lone_parts else ():
        content["parts"] = content["parts"] if content["parts"][1:] else content["parts"][0]
    if "tools" in body:
        written["tools"] = [{key("functionDeclarations"): [tool["function"] for tool in body["tools"]]}]
    if "max_tokens" in body:
        written[key("generationConfig")] = {"seed": 1, key("maxOutputTokens"): body["max_tokens"]}
    return written | {"contents": contents}


def _function(call):
    return {"name": call["function"]["name"], "arguments": json.loads(call["function"]["arguments"])}


def _id(call, habits):
    return {"id": call["id"]} if habits.ids else {}


def _unknown(message):
    return {key: value for key, value in message.items() if key.startswith("x_")}


def _rest(body):
    return {key: value for key, value in body.items() if key not in _READ}
