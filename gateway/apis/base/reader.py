"""Reads a request into turns and counts them. Each API's reader adds its own roles, blocks and billing."""

from collections.abc import Callable, Sequence
from itertools import pairwise, repeat
from typing import Any, ClassVar

from msgspec import Struct

from gateway.apis.base.cache_marks import move_cache_marks
from gateway.apis.base.edits import Edit, Path, RepairEdits
from gateway.apis.base.estimates import Estimator
from gateway.errors import BadRequest
from gateway.layouts import Finder, Mark, Markers, Place, Span
from gateway.prompt.hits import BlockHit, Hit, split_hits
from gateway.prompt.parts import OMITTED, Attachment, Part, Prose
from gateway.prompt.results import PLACEHOLDER, Result
from gateway.prompt.turns import ANSWER, CALL, PLACES, RESULT, SYSTEM, USER, Pin, Role, Turn
from gateway.tokens.counter import Counter
from gateway.tokens.families import Family
from gateway.wire import Json

MAX_TURNS = 100_000
FRAMING = 4  # tokens around each message, its role included
_ROLES = {"system": SYSTEM, "developer": SYSTEM, "user": USER, "assistant": ANSWER}
# Each with its place for layouts, as an enum's members are slow to hash.
SPEAKERS: dict[str, tuple[Role, Place | None]] = {
    spelling: (role, PLACES.get(role))
    for name, role in _ROLES.items()
    for spelling in (name, name.title(), name.upper())
}
UNKNOWN_SPEAKER = (CALL, None)

_CAPTION_TOKENS = 32  # of the text beside a screenshot; more is an instruction
_SHORT_OBSERVATION = 1000  # characters
_OBSERVATIONS_END = 300  # characters; a log's verdict comes last
_PRIMING = 3  # of the reply, where the family's is not known
_FREE_CHOICES = ("auto", "none", "allowed_tools", None)

# From a request, a trim's edits to it and the tokens that repairs may add, to the repairs that the trim needs.
RepairRule = Callable[[Json, Sequence[Edit], int], RepairEdits]


class Meter(Struct, frozen=True):
    """How one budget counts for one family of models."""

    counter: Counter
    finder: Finder
    markers: Markers
    family: Family
    scale: float  # billed tokens for each of the tokenizer's
    allowances: bool  # whether to allow for the text that the provider adds
    exact: bool


class Reading(Struct, frozen=True):
    """What an API found in a request."""

    body: Json
    turns: list[Turn]
    fixed: dict[str, int]  # costs outside the turns, by the name that a refusal gives them
    exact: bool
    additive: bool  # whether a change to a hit, or the loss of a turn, leaves the price of all else as it is
    asks_for_summary: bool  # of its conversation, which the client will then replace
    repair_rules: list[RepairRule]  # only those that this request can need, as each walks all of it
    estimated: int = 0  # tokens

    @property
    def tokens(self) -> int:
        return sum(self.fixed.values()) + sum([turn.tokens for turn in self.turns])


class Reader(Estimator):
    """Lenient on purpose: what it does not know is counted generously, and only an unreadable shape is refused.

    A part's id is the path of its value in the request, which is how `Api.write` finds it again.
    """

    text_types: ClassVar[tuple[str | None, ...]] = ("text",)  # of the blocks that hold `text`; None for no `type`

    def __init__(self, body: Json, meter: Meter) -> None:
        super().__init__(meter.counter, meter.family, scale=meter.scale, allowances=meter.allowances, exact=meter.exact)
        self.body = body
        self.finder = meter.finder
        self.markers = meter.markers
        self.turns: list[Turn] = []
        self.calls: dict[str, tuple[str, str]] = {}  # each tool's name and arguments, by the id of its call
        self.fixed: dict[str, int] = {}
        self.additive = True
        self.asks_for_summary = False
        self._summary_asker: Path | None = None  # the id of the last user message that did
        self._before_summaries: set[Path] = set()  # the ids of turns whose answer is a summary
        self.repair_rules: list[RepairRule] = []
        self._has_blocks = False
        self._placeholder_tokens = self.count(PLACEHOLDER)

    def reading(self) -> Reading:
        self.read()
        if self._before_summaries:
            for before, turn in pairwise(self.turns):
                if before.id in self._before_summaries and turn.role is not USER:
                    turn.pin = Pin.SUMMARY
        rules = [*self.repair_rules, move_cache_marks] if self._has_blocks else self.repair_rules
        summarises = self._asks_for_summary()
        return Reading(self.body, self.turns, self.fixed, self.exact, self.additive, summarises, rules, self.estimated)

    def read(self) -> None:
        """Fills `turns`, `fixed` and `repair_rules`."""
        raise NotImplementedError

    def read_block(self, block: Json, path: Path) -> Part:
        """One element of a message's or a result's content that is not plain text."""
        tokens = self.media(block)
        return Part(path, self.unknown(block)) if tokens is None else self.attachment(tokens, path)

    def messages(self, key: str) -> list[Json]:
        messages = self.body.get(key)
        if not isinstance(messages, list):
            raise BadRequest(f"`{key}` must be a list of messages")
        if len(messages) > MAX_TURNS:
            raise BadRequest(f"`{key}` holds {len(messages)} messages, and the gateway reads at most {MAX_TURNS}")
        if not all(map(isinstance, messages, repeat(dict))):
            index = [isinstance(message, dict) for message in messages].index(False)
            raise BadRequest(f"`{key}[{index}]` must be an object")
        return messages

    def turn(self, index: int, role: Role, content: Any, path: Path, place: Place | None, framing: int) -> Turn:
        """`path` is that of `content`, and `place` says which layouts to look for hits in.

        Here and in `result`, `content` may also be a tuple of the parts that an API's reader has made of it.
        """
        at = path[:2]  # the message
        if type(content) is str:
            if place and (spans := self.finder.find(content, place)):
                prose, hits, stretches = self._split(content, spans, path)
                return Turn(at, framing + self._text_tokens(stretches, hits), index, role, (prose,), (), hits)
            tokens = self.count(content)
            return Turn(at, framing + tokens, index, role, (Prose(path, tokens, content, content, self.counter),))
        if isinstance(content, list):
            return self._turn_of_blocks(Turn(at, framing, index, role), self._blocks(content, path), place)
        if type(content) is tuple:
            return self._turn_of_blocks(Turn(at, framing, index, role), list(content), place)
        return Turn(at, framing + self.price(content), index, role)

    def from_user(self, turn: Turn, content: Any, path: Path) -> Turn:
        """Says what a message in the user's role is, whether it has results or not. `turns` holds those before it."""
        marks = [self.markers.of_user_text(prose.whole) for prose in turn.prose]
        if marks == [None] and not (turn.attachments or self.markers.has_text_rules):  # as nearly all are
            turn.instructs = True
            return turn
        turn.standing = Mark.STANDING in marks or self.markers.pins([prose.text for prose in turn.prose])
        if Mark.SUMMARY in marks:
            turn.pin = Pin.SUMMARY
        if Mark.SUMMARY_FOLLOWS in marks:
            self._before_summaries.add(turn.id)
        if Mark.SUMMARY_REQUEST in marks:
            self._summary_asker = turn.id
        only_clients = all([mark is Mark.REMINDER or mark is Mark.STANDING for mark in marks])
        if turn.role is RESULT:
            turn.instructs = not only_clients
            return turn
        before = next((each for each in reversed(self.turns) if each.role is not SYSTEM), None)
        if marks == [Mark.INSTRUCTION] and not turn.hits:
            self._set_observation_apart(turn)
        if before is None or before.role is USER or not _is_observation(turn, marks, before):
            turn.instructs = not (marks and only_clients)
            return turn
        if before.role is ANSWER:
            before.role = CALL
        return Turn(
            turn.id, turn.tokens, turn.index, RESULT, (), (self.result(content, path, None),), standing=turn.standing
        )

    def result(self, content: Any, path: Path, call_id: Any) -> Result:
        if type(content) is str:
            tokens = self.count(content)
        elif isinstance(content, list | tuple):
            content = self._blocks(content, path) if isinstance(content, list) else list(content)
            tokens = self._tokens_of(content)
        else:
            tokens, content = self.price(content), None
        cleared = self._placeholder_tokens if tokens > self._placeholder_tokens else tokens
        name = call_id if type(call_id) is str else None
        return Result(path, tokens, name, cleared, content, self.counter, self.finder, self.calls.get(name or ""))

    def attachment(self, tokens: int, path: Path) -> Attachment:
        """A block that can only stay or give way to a note."""
        self.exact = False
        return Attachment(path, tokens, self.count(OMITTED) + 1)

    def price(self, content: Any) -> int:
        """Of any content, where its parts are of no interest."""
        if isinstance(content, list):
            return self._tokens_of(self._blocks(content, ()))
        return 0 if content is None else self.count(content) if isinstance(content, str) else self.unknown(content)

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

    def _set_observation_apart(self, turn: Turn) -> None:
        """A long one that a new task follows in the same string becomes a hit, so that only its end is pinned."""
        [prose] = turn.prose
        if (end := self.markers.task_start(prose.whole) - _OBSERVATIONS_END) > _SHORT_OBSERVATION:
            own, turn.hits, _ = split_hits(prose.whole, [Span(0, end, 0, end, weak=True)], prose.id, self.counter)
            turn.prose, self.additive = [own], False

    def _asks_for_summary(self) -> bool:
        turns = self.turns
        if self._summary_asker:
            last = next(turn for turn in reversed(turns) if turn.role is not SYSTEM)
            self.asks_for_summary |= last.id == self._summary_asker
        opening = turns[0].prose[0].whole if turns and turns[0].role is SYSTEM and turns[0].prose else ""
        return self.asks_for_summary or self.markers.of_system_text(opening) is Mark.SUMMARY_REQUEST

    def _blocks(self, content: list[Any], path: Path) -> list[Part]:
        self._has_blocks = True
        blocks: list[Part] = []
        for number, block in enumerate(content):
            if not isinstance(block, dict):
                blocks.append(Part((*path, number), self.unknown(block)))
            elif type(text := block.get("text")) is str and block.get("type") in self.text_types:
                # It is counted later, so that a text with hits is tokenized only in stretches.
                blocks.append(Prose((*path, number, "text"), 0, text, text, self.counter))
            else:
                blocks.append(self.read_block(block, (*path, number)))
        if blocks and type(first := blocks[0]) is BlockHit and all(type(block) is BlockHit for block in blocks):
            first.leaves_note = True
            self.additive = False  # the note costs tokens that no hit's price holds
        return blocks

    def _tokens_of(self, blocks: list[Part]) -> int:
        texts, tokens = [], 0
        for block in blocks:
            if type(block) is Prose:
                block.tokens = self.count(block.text)
                texts.append(block.text)
            else:
                tokens += block.tokens
        return tokens + self.counter.joined(texts)

    def _turn_of_blocks(self, turn: Turn, blocks: list[Part], place: Place | None) -> Turn:
        texts: list[str] = []  # billed as one
        prose: list[Prose] = []
        results: list[Result] = []
        hits: list[Hit] = []
        attachments: list[Attachment] = []
        for block in blocks:
            if type(block) is not Prose:
                turn.tokens += block.tokens
                if type(block) is Result:
                    results.append(block)
                elif type(block) is Attachment:
                    attachments.append(block)
                elif type(block) is BlockHit:
                    hits.append(block)
            elif place and (spans := self.finder.find(block.text, place)):
                own, found, stretches = self._split(block.text, spans, block.id)
                prose.append(own)
                hits += found
                texts += stretches
            else:
                block.tokens = self.count(block.text)
                prose.append(block)
                if block.text:
                    texts.append(block.text)
        if texts:
            turn.tokens += (tokens := self._text_tokens(texts, hits))
            if len(texts) > 1 and not hits:
                _share_out(tokens, prose)
        turn.prose, turn.results, turn.hits, turn.attachments = prose, results, hits, attachments
        return turn

    def _split(self, text: str, spans: Sequence[Span], path: Path) -> tuple[Prose, list[Hit], list[str]]:
        # Without markup after its passage, a cut changes what the text after a hit meets.
        unmarked = any([span.text_end == span.end for span in spans])
        # With nothing after the hits, a trim changes how the text ends, or leaves a note in its place.
        if unmarked or not text[spans[-1].end :].strip():
            self.additive = False
        return split_hits(text, spans, path, self.counter)

    def _text_tokens(self, texts: list[str], hits: list[Hit]) -> int:
        """Of the texts of one message, which are billed as one."""
        if len(texts) == 1:
            return self.count(texts[0])
        if self.counter.adds_up(texts):
            return sum(map(self.count, texts))
        if hits:
            self.additive = False  # tokens merge where the texts meet, so a hit's price depends on its neighbours
        return self.counter.joined(texts)


def _share_out(tokens: int, prose: list[Prose]) -> None:
    """Texts that are billed as one cost less than apart, so each gets its part of the bill and no more."""
    apart, before, given = sum([each.tokens for each in prose]), 0, 0
    for each in prose if apart > tokens else ():
        before += each.tokens
        each.tokens = before * tokens // apart - given
        given += each.tokens


def _is_observation(turn: Turn, marks: list[Mark | None], before: Turn) -> bool:
    """Whether a user message that follows the model's is the client speaking, and not the user."""
    if marks and Mark.INSTRUCTION not in marks and marks[0] is Mark.OBSERVATION:
        return True
    if marks and all([mark is Mark.REMINDER for mark in marks]) and not (turn.attachments or turn.hits):
        return True
    # Most APIs take no image in a result, so a client sends a tool's screenshot after it.
    shows = turn.attachments or any([prose.whole == OMITTED for prose in turn.prose[1:]])
    return before.role is RESULT and bool(shows) and sum([prose.tokens for prose in turn.prose]) <= _CAPTION_TOKENS


def _kind(setting: Any) -> Any:
    return setting.get("type") if isinstance(setting, dict) else setting
