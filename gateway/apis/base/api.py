"""All that the rest of the gateway may ask of an API. The defaults are OpenAI's, which most others copy."""

import functools
import re
from collections.abc import Sequence
from typing import Any, ClassVar

from msgspec import Struct

from gateway.apis.base.cap import CapFields
from gateway.apis.base.echo import Echo
from gateway.apis.base.edits import Draft, Edit, Put, Remove, RepairEdits
from gateway.apis.base.reader import Meter, Reader, Reading
from gateway.errors import BadRequest
from gateway.prompt.hits import to_whole_strings
from gateway.prompt.parts import Attachment, Change, Prose
from gateway.prompt.results import Result
from gateway.prompt.turns import Turn
from gateway.tokens.families import UNKNOWN, Family, family_of
from gateway.wire import Json, amount, dig, text_or_none

_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")  # Azure serves this, whatever the body says


class Usage(Struct, frozen=True):
    """Tokens as the provider reported them, and 0 where it did not."""

    prompt: int = 0
    cached: int = 0  # of the prompt's, those read from the provider's cache
    completion: int = 0  # reasoning included
    cache_write: int = 0  # of the prompt's, those written to that cache
    cache_write_1h: int = 0  # of those, the ones kept for an hour, which cost more
    searches: int = 0  # of the web, by the provider's own tool


class Api:
    name: ClassVar[str]
    path: ClassVar[str]  # of a usual request
    turns_key: ClassVar[str]  # the top-level key that holds the messages
    prompt_keys: ClassVar[frozenset[str]]  # all that hold prompt text
    reader: ClassVar[type[Reader]]
    cap: ClassVar[CapFields]
    echo: ClassVar[Echo]
    unbinding_names: ClassVar[tuple[str, ...]] = ()  # of the setting that `unbound` adds, as an error would give them
    key_header: ClassVar[str] = "authorization"
    client_header: ClassVar[str | None] = None  # that only this API's clients send, on any route
    cuts_in_silence: ClassVar[bool] = False  # whether it is Ollama's, so that the server can be asked for its windows
    stream_type: ClassVar[str] = "text/event-stream"  # the Content-Type of a streamed answer
    event_prefix: ClassVar[bytes] = b"data:"  # before the JSON on a stream's line
    usage_sign: ClassVar[re.Pattern[bytes]] = re.compile(rb'usage"\s*:\s*\{')  # in the events worth parsing
    cap_sign: ClassVar[bytes] = b""  # in the event that tells of the cap, where that has no usage
    only_usage_sign: ClassVar[bytes] = b"_tokens"  # in every event that `is_only_usage`, and in few others
    reply_keys: ClassVar[tuple[str, ...]] = ("text",)  # whose strings, at any depth of an answer, the model wrote
    streamed_reply_keys: ClassVar[tuple[str, ...]] = ()  # where a stream has others

    # Which requests are this API's, and what they ask for. A `path` is decoded, and in lower case.

    def at(self, path: str) -> Api | None:
        """This API if it is served there, or a variant of the same `name`, such as a cloud's.

        Any prefix will do, as providers mount an API wherever they like.
        """
        return self if path.endswith(self.path.removeprefix("/v1")) else None

    def resembles(self, body: Json) -> bool:
        """Whether a request without a path shows a sign of this API alone."""
        return False

    def is_usual_for(self, body: Json) -> bool:
        """Whether a request that shows no API's sign is most likely this one's."""
        return False

    def model(self, body: Json, path: str = "") -> str | None:
        """The name that budgets, mends, prices and permissions go by."""
        found = _DEPLOYMENT.search(path)
        return found[1] if found else text_or_none(body.get("model"))

    def likely_model(self, body: Json, model: str | None) -> str | None:
        """The name that tells the family of `model`. A deployment's may tell nothing, and then the body's is a hint."""
        hint = text_or_none(body.get("model"))
        if not hint or hint == model or family_of(hint) is UNKNOWN:
            return model
        return hint if family_of(model or "").name == UNKNOWN.name else model

    def reasons(self, body: Json, family: Family) -> bool:
        """A request that reasons needs more than the reserve, or its thinking uses up the reply."""
        effort, thinking, reasoning = body.get("reasoning_effort"), body.get("thinking"), body.get("reasoning")
        if not (effort or thinking or reasoning):
            return family.reasons
        switched_off = "none" in (effort, dig(reasoning, "effort")) or dig(thinking, "type") == "disabled"
        return not switched_off and dig(reasoning, "enabled") is not False

    def window(self, body: Json) -> int | None:
        """The limit on prompt plus cap that a request sets for itself."""
        return None

    def replies(self, body: Json) -> int:
        """The most that the request may ask for. llama.cpp reads `n_cmpl` on any route."""
        return max(amount(body, "n"), amount(body, "n_cmpl"), amount(body, "best_of"), 1)

    # From a request to its parts, and from changes to those parts back to a request.

    def read(self, body: Json, meter: Meter) -> Reading:
        """Raises BadRequest."""
        for key in body:
            # Servers written in Go match keys in any letter case, so they would obey one that the reader passed over.
            if (usual := self._spellings.get(key.casefold(), key)) != key:
                raise BadRequest(f"write the key `{key}` as `{usual}`")
        return self.reader(body, meter).reading()

    def write(self, reading: Reading, changes: Sequence[Change], repair_room: int, border: Turn | None) -> Draft:
        """The request with these changes, and the repairs that they need, which add about `repair_room` at most.

        The next trims will leave all up to `border` as it is.
        """
        body, edits = reading.body, self.edits(reading.body, to_whole_strings(changes))
        repairs: dict[str, Sequence[Edit]] = {}
        made = edits
        for rule in reading.repair_rules:  # each sees what the ones before it have removed
            repairs |= (its := rule(body, made, repair_room))
            made = [*made, *(edit for each in its.values() for edit in each if type(edit) is Remove)]
        if border:
            repairs |= self.cache_up_to(border, body, made)
        return Draft(body).edited(edits, repairs)

    def cache_up_to(self, border: Turn, body: Json, edits: Sequence[Edit]) -> RepairEdits:
        """For a provider that caches a prompt's beginning only where it is told to."""
        return {}

    def edits(self, body: Json, changes: Sequence[Change]) -> list[Edit]:
        edits: list[Edit] = []
        for change in changes:
            part, text = change.part, change.text
            if text is not None:
                edits.append(Put(part.id, text if isinstance(part, (Prose, Result)) else self.text_block(text)))
            elif type(part) is Attachment:
                edits += map(Remove, (part.id, *part.further_ids))
            else:  # a string goes with the block that holds it
                edits.append(Remove(part.id[:-1] if type(part) is Prose else part.id))
        return edits

    def text_block(self, text: str) -> Json:
        kind = self.reader.text_types[0]
        return {"type": kind, "text": text} if kind else {"text": text}

    def is_bound_to_prompt(self, body: Json, family: Family) -> bool:
        """Whether the request holds something that is valid only after the very prompt that it was made from."""
        return False

    def unbound(self, draft: Draft, by_setting: bool) -> Draft:
        """Such a request, repaired so that it passes with another prompt. Not every upstream takes the setting."""
        return draft

    # Answers.

    def error(self, status: int, code: str, message: str) -> Json:
        kind = "server_error" if status >= 500 else "tokens" if status == 429 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def overflow_message(self, tokens: int, limit: int) -> str:
        """The provider's own wording, on which clients compact their conversation."""
        return (
            f"This model's maximum context length is {limit} tokens."
            f" However, your messages resulted in {tokens} tokens."
        )

    def ask_for_usage(self, body: Json) -> RepairEdits:
        """For a request whose answer would report none."""
        return {}

    def is_only_usage(self, event: Json) -> bool:
        """Whether this is the event that `ask_for_usage` brings about, with nothing of the reply in it."""
        return False

    def usage_in(self, event: Json) -> Any:
        """The usage object of a plain answer or of one event."""
        return event.get("usage")

    def usage(self, reported: Json) -> Usage:
        raise NotImplementedError

    def ends_reply(self, event: Json) -> bool:
        """Of an event with usage: whether no more of the reply follows it."""
        return True

    def model_in(self, event: Json) -> Any:
        """Of an event with usage: the model that answered."""
        return event.get("model")

    def is_failure(self, event: Json) -> bool:
        """Whether a plain answer or an event tells of the provider's error, whatever the status was."""
        return bool(event.get("error"))

    def stopped_at_cap(self, event: Json) -> bool:
        raise NotImplementedError

    @functools.cached_property
    def _spellings(self) -> dict[str, str]:
        """The top-level keys that the gateway reads, by their letters in lower case."""
        return {key.casefold(): key for key in (*self.prompt_keys, *(str(path[0]) for path in self.cap.paths), "model")}
