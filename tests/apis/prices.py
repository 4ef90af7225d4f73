"""What a turn or a field adds to a request's count."""

import base64
import struct

import gateway
from gateway.tokens.counter import counter_for

count = counter_for("o200k_base", 0).count

QUESTION = {"role": "user", "content": "When does the ferry leave?"}
PORT = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
FUNCTION = {"name": "sailings", "description": "Lists departures.", "parameters": PORT}
MODELS = {"chat": "gpt-4o", "responses": "gpt-5", "messages": "claude-sonnet-4-5"}
PROSE = "The ferry leaves the north pier at nine. " * 100
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 64, 64) + bytes(300_000)).decode()


def tokens(api, turns=(), budget=None, **fields):
    body = {"model": MODELS[api], "input" if api == "responses" else "messages": [QUESTION, *turns], **fields}
    return gateway.fit(body, budget or gateway.Budget(), api).report.tokens


def cost(api, *turns, **fields):
    """What the turns and fields add to a plain question."""
    return tokens(api, turns, **fields).before - tokens(api, model=fields.get("model", MODELS[api])).before


def say(role, *parts):
    return {"role": role, "content": list(parts)}


def calling(*arguments):
    functions = [{"name": "sailings", "arguments": text} for text in arguments]
    return {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": f} for f in functions]}


def result(content):
    return {"role": "tool", "tool_call_id": "c", "content": content}
