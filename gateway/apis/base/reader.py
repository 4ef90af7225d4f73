"""Reads a request into turns and counts them. A dialect's reader adds its own roles, parts and billing."""

from collections.abc import Sequence
from typing import Any, ClassVar

from msgspec import Struct

from gateway.allocate.plan import Rewrite
from gateway.apis.base.cache_marks import moved_cache_marks
from gateway.apis.base.estimates import Estimator
from gateway.edits import OMITTED, Edit, Path, Put, Remove
from gateway.errors import BadRequest
from gateway.layouts import Finder, Place, Span
from gateway.prompt.hits import BlockHit, TextHit
from gateway.prompt.parts import Attachment, Hit, Prose, Result, Role, Turn
from gateway.prompt.results import PLACEHOLDER, ToolResult
from gateway.tokens.counter import Counter
from gateway.tokens.families import Family
from gateway.wire import Json

MAX_TURNS = 100_000
FRAMING = 4  # tokens around each message, its role included
PLACES: dict[Role, Place] = {Role.SYSTEM: "system", Role.USER: "user"}
_ROLES = {"system": Role.SYSTEM, "developer": Role.SYSTEM, "user": Role.USER, "assistant": Role.ANSWER}
# An enum's members are slow to look up and to hash, and the readers do both for every message.
ANSWER, CALL, RESULT = Role.ANSWER, Role.CALL, Role.RESULT
SPEAKERS: dict[str, tuple[Role, Place | None]] = {
    spelling: (role, PLACES.get(role))
    for name, role in _ROLES.items()
    for spelling in (name, name.title(), name.upper())
}
STRANGER = (CALL, None)

_PRIMING = 3  # of the reply, where the family's is not known
_FREE_CHOICES = ("auto", "none", "allowed_tools", None)


class Meter(Struct, frozen=True):
    """How one budget counts for one family of models."""

    counter: Counter
    finder: Finder
    family: Family
    scale: float  # billed tokens for each of the tokenizer's
    allowances: bool  # whether to allow for the text that the provider adds
    exact: bool


class Parts(Struct, gc=False):
    """What a message's content has yielded so far."""

    tokens: int = 0  # of all but `pieces`
    pieces: list[str] = []  # billed as one text
    piece_tokens: int = 0  # their counts apart
    prose: list[Prose] = []
    results: list[Result] = []
    hits: list[Hit] = []
    attachments: list[Attachment] = []


class Reader(Estimator):
    """Lenient on purpose: what it does not know is counted generously, and only an unreadable shape is refused."""

    text_types: ClassVar[tuple[str, ...]] = ("text",)

    def __init__(self, body: Json, meter: Meter) -> None:
        super().__init__(meter.counter, meter.family, scale=meter.scale, allowances=meter.allowances, exact=meter.exact)
        self.body = body
        self.meter = meter
        self.turns: list[Turn] = []
        self.fixed: dict[str, int] = {}  # costs outside the turns, by the name that a refusal gives them
        self.additive = True  # whether a change to one hit or turn leaves the price of all else as it is
        self._has_parts = False
        self._placeholder_tokens = self.count(PLACEHOLDER)

    def take_turns(self) -> list[Turn]:
        """Reads the request. Results refer to their reader, so it must let go of them or they would never be freed."""
        try:
            self.read()
            return self.turns
        finally:
            self.turns = []

    def read(self) -> None:
        """Fills `turns` and `fixed`."""
        raise NotImplementedError

    def repairs(self, edits: Sequence[Edit], room: int) -> list[Edit]:
        """Further edits, of about `room` tokens at most, without which `edits` would break or falsify the request."""
        return moved_cache_marks(self.body, edits) if self._has_parts else []

    def read_part(self, part: Json, path: Path, parts: Parts) -> None:
        """Takes in a content part that is not plain text."""
        if (tokens := self.media(part)) is None:
            parts.tokens += self.unknown(part)
        else:
            self.attach(tokens, path, parts)

    def messages(self, key: str) -> list[Json]:
        messages = self.body.get(key)
        if not isinstance(messages, list):
            raise BadRequest(f"`{key}` must be a list of messages")
        if len(messages) > MAX_TURNS:
            raise BadRequest(f"`{key}` holds {len(messages)} messages, and the gateway reads at most {MAX_TURNS}")
        for index, message in enumerate(messages):
            if not isinstance(message, dict):
                raise BadRequest(f"`{key}[{index}]` must be an object")
        return messages

    def turn(self, index: int, role: Role, content: Any, path: Path, place: Place | None, framing: int) -> Turn:
        """`place` says which layouts to look for hits in."""
        spans = None
        if type(content) is str and not (place and (spans := self.meter.finder.find(content, place))):
            tokens = self.count(content)
            return Turn(framing + tokens, index, role, (Prose(tokens, path, content, self.counter),))
        if content is None:
            return Turn(framing, index, role)
        parts = Parts()
        if isinstance(content, list):
            self._read_parts(content, path, place, parts)
        elif isinstance(content, str):
            self._read_text(content, spans or self._spans(content, place), path, parts)
        else:
            parts.tokens = self.unknown(content)
        tokens = framing + parts.tokens
        if len(parts.pieces) < 2 or self.counter.adds_up(parts.pieces):
            tokens += parts.piece_tokens
        else:
            tokens += self.counter.joined(parts.pieces)
            self.additive = self.additive and not parts.hits
        return Turn(tokens, index, role, parts.prose, parts.results, parts.hits, parts.attachments)

    def result(self, content: Any, path: Path, call_id: Any) -> ToolResult:
        tokens = self.count(content) if type(content) is str else self.price(content)
        cleared = self._placeholder_tokens if tokens > self._placeholder_tokens else tokens
        return ToolResult(tokens, cleared, call_id if type(call_id) is str else None, path, content, self, self.price)

    def price(self, content: Any) -> int:
        return self.turn(-1, RESULT, content, (), None, 0).tokens

    def result_parts(self, content: Any, path: Path) -> Turn:
        return self.turn(-1, RESULT, content, path, "tool", 0)

    def attach(self, tokens: int, path: Path, parts: Parts) -> None:
        """A part that can only stay or give way to a note."""
        self.exact = False
        parts.tokens += tokens
        removal = Rewrite(self.count(OMITTED) + 1, [Put(path, self.text_part(OMITTED))])
        parts.attachments.append(Attachment(tokens, path, removal))

    def text_part(self, text: str) -> Json:
        return {"type": self.text_types[0], "text": text}

    def read_framing(self) -> None:
        body, family = self.body, self.family
        thinking = body.get("thinking") or body.get("reasoning") or body.get("reasoning_effort")
        hidden = family.hidden + (family.hidden_thinking if thinking and _kind(thinking) != "disabled" else 0)
        self.fixed["framing"] = (family.priming or _PRIMING) + self.allowance(hidden)

    def bounded_tools(self, tools: Any) -> int:
        """Where the provider's way of writing them is not known, as for `bounded_schema`."""
        self.exact = False
        forced = _kind(self.body.get("tool_choice")) not in _FREE_CHOICES
        return self.json(tools) + self.allowance(self.family.hidden_tools + forced * self.family.hidden_forced_tool)

    def bounded_schema(self, schema: Any) -> int:
        self.exact = False
        return self.json(schema) + self.allowance(self.family.hidden_schema)

    def _spans(self, text: str, place: Place | None) -> Sequence[Span]:
        return self.meter.finder.find(text, place) if place else ()

    def _read_parts(self, content: list[Any], path: Path, place: Place | None, parts: Parts) -> None:
        self._has_parts = True
        for index, part in enumerate(content):
            if not isinstance(part, dict):
                parts.tokens += self.unknown(part)
            elif type(text := part.get("text")) is str and part.get("type") in self.text_types:
                self._read_text(text, self._spans(text, place), (*path, index, "text"), parts)
            else:
                self.read_part(part, (*path, index), parts)
        if parts.hits and len(blocks := [hit for hit in parts.hits if isinstance(hit, BlockHit)]) == len(content):
            blocks[0].stand_in = self.text_part(OMITTED)
            self.additive = False

    def _read_text(self, text: str, spans: Sequence[Span], path: Path, parts: Parts) -> None:
        """Each stretch is tokenized once: the whole is counted from the stretches' remembered counts."""
        count, counter, pieces = self.count, self.counter, parts.pieces
        if not spans:
            tokens = count(text)
            parts.prose.append(Prose(tokens, path, text, counter))
            parts.piece_tokens += tokens
            if text:
                pieces.append(text)
            return
        between, position, tokens = [], 0, 0
        for span in spans:
            start, end = span.start, span.end
            if start > position:
                between.append(text[position:start])
                pieces.append(between[-1])
            pieces.append(marked := text[start:end])
            parts.hits.append(
                hit := TextHit(count(marked), counter, span.id, span.score, span.weak, False, path, text, span)
            )
            tokens += hit.tokens
            position = end
            if span.text_start == start or span.text_end == end:  # a cut would change one of its seams
                self.additive = False
        if rest := text[position:]:
            between.append(rest)
            pieces.append(rest)
        if not rest or rest.isspace():  # a trim may change how the text ends, or leave a note in its place
            self.additive = False
        parts.piece_tokens += tokens + sum(map(count, between))
        parts.prose.append(Prose(counter.joined(between), path, "".join(between), counter, len(text)))


def detachable(tokens: int, *paths: Path) -> Attachment:
    """Fields, parts or items that an old answer can do without, and that go together."""
    return Attachment(tokens, paths[0], Rewrite(0, [Remove(path) for path in paths]))


def listed(value: Any) -> list[Any]:
    """A list as it is, nothing as an empty list, and any other value as its only element."""
    return value if isinstance(value, list) else [] if value is None else [value]


def _kind(setting: Any) -> Any:
    return setting.get("type") if isinstance(setting, dict) else setting
