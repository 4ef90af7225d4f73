"""A made-up API in the manner of Gemini. Run as a module, this is `gateway` with that API added."""

import re
import sys

from gateway import wire
from gateway.apis import APIS
from gateway.apis.base.api import Api, Usage
from gateway.apis.base.cap import CapFields
from gateway.apis.base.echo import Echo
from gateway.apis.base.edits import Put
from gateway.apis.base.reader import FRAMING, Reader
from gateway.prompt.parts import Part
from gateway.prompt.turns import ANSWER, CALL, PLACES, RESULT, SYSTEM, USER
from gateway.wire import amount, dig, listed

ROUTE = re.compile(r"/models/([^/]+):(stream)?generate$")


def as_object(text):
    """A result must stay an object, whatever a trim has made of its text."""
    value = wire.parsed(text)
    return value if isinstance(value, dict) else {"output": text}


class MadeUpReader(Reader):
    text_types = (None,)

    def read(self):
        if parts := dig(self.body, "systemInstruction", "parts"):
            self.turns.append(self.turn(-1, SYSTEM, parts, ("systemInstruction", "parts"), "system", FRAMING))
        for index, content in enumerate(self.messages("contents")):
            parts = content.get("parts")
            if content.get("role") == "model":
                role = CALL if any(dig(part, "functionCall") for part in listed(parts)) else ANSWER
            else:
                role = RESULT if any(dig(part, "functionResponse") for part in listed(parts)) else USER
            self.turns.append(self.turn(index, role, parts, ("contents", index, "parts"), PLACES.get(role), FRAMING))
        self.read_framing()

    def read_block(self, block, path):
        if isinstance(response := dig(block, "functionResponse", "response"), dict):
            result = self.result(wire.compact(response), (*path, "functionResponse", "response"), None)
            result.bill_by(lambda texts, _: self.json(as_object("".join(texts))))
            return result
        tokens = self.unknown(block)
        return self.attachment(tokens, path) if "inlineData" in block else Part(path, tokens)


class MadeUpCap(CapFields):
    paths = (("generationConfig", "maxOutputTokens"),)


class MadeUpEcho(Echo):
    def streams(self, request, path):
        return bool(ROUTE.search(path)[2])

    def answer(self, reply):
        spent = {"read": reply.prompt_tokens, "written": reply.tokens}
        return {"parts": [{"text": reply.text}], "end": "CAP" if reply.capped else "STOP", "spent": spent}

    def events(self, reply, request):
        for event in [*({"parts": [{"text": piece}]} for piece in reply.pieces()), self.answer(reply) | {"parts": []}]:
            yield wire.write(event) + b"\n"

    def text_in(self, answer):
        return "".join(part["text"] for part in answer["parts"])


class MadeUpApi(Api):
    name = "made_up"
    path = "/v2/models/small:generate"
    turns_key = "contents"
    prompt_keys = frozenset(("contents", "systemInstruction"))
    reader = MadeUpReader
    cap = MadeUpCap()
    echo = MadeUpEcho()
    key_header = client_header = "x-made-up-key"
    stream_type = "application/x-ndjson"
    event_prefix = b""
    usage_sign = re.compile(rb'"spent"')

    def at(self, path):
        return self if ROUTE.search(path) else None

    def resembles(self, body):
        return "contents" in body

    def model(self, body, path=""):
        return found[1] if (found := ROUTE.search(path)) else None

    def edits(self, body, changes):
        edits = super().edits(body, changes)
        return [Put(edit.path, as_object(edit.value)) if edit.path[-1] == "response" else edit for edit in edits]

    def error(self, status, code, message):
        return {"fault": {"number": status, "name": code.upper(), "text": message}}

    def overflow_message(self, tokens, limit):
        return f"Too much to read: {tokens} of {limit}."

    def usage_in(self, event):
        return event.get("spent")

    def usage(self, reported):
        return Usage(amount(reported, "read"), 0, amount(reported, "written"))

    def stopped_at_cap(self, event):
        return event.get("end") == "CAP"


if __name__ == "__main__":
    from tests.apis import made_up  # a worker process cannot find a class of `__main__`

    APIS[MadeUpApi.name] = made_up.MadeUpApi()  # before the proxy and the commands derive their constants from it

    from gateway.cli import main

    sys.exit(main())
