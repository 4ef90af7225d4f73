"""A request as a person reads it: its messages, their pieces, and what became of each word.

It is made from the prompt's parts and the plan's decisions, so it is the same for every API.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gateway.allocate import Action
from gateway.apis.base.edits import pointer
from gateway.explaining.marks import Stretch, marked
from gateway.explaining.remedies import KEY_ORDER
from gateway.explaining.values import described, others_in, value_or_none
from gateway.fitting.trial import Trial
from gateway.prompt.groups import STILL_OPEN
from gateway.prompt.hits import BlockHit, Hit, InlineHit, TextHit
from gateway.prompt.parts import Attachment, Part, PartId, Prose, changes_in
from gateway.prompt.results import Result
from gateway.prompt.turns import ANSWER, CALL, RESULT, SYSTEM, USER, Pin, Turn

Keys = tuple[str, ...]
_ByString = dict[PartId, list[Hit]]

_SPEAKERS = {SYSTEM: "system", USER: "user", ANSWER: "assistant", CALL: "assistant", RESULT: "tool"}
_IGNORED = "ignored by the provider"  # as what precedes a compaction is
_MOST_FRAMING = 50  # tokens outside the messages that are not worth a row
_LONGEST_SOURCE = 200  # characters


class Piece(Struct, tag="piece", omit_defaults=True):
    """A message, or something in one. It has either text or pieces of its own."""

    kind: str  # a message with only one piece is that piece
    action: Action
    tokens: int | None = None  # None where only its message has a price
    kept_tokens: int | None = None
    speaker: str | None = None  # of a message
    index: int | None = None  # of a message in the request's list
    name: str | None = None
    source: str | None = None  # the call that a result answers
    score: float | None = None
    tags: list[str] = []
    keys: Keys = ()  # all that must be raised to bring it back
    repairs: list[str] = []
    text: list[Stretch] = []
    pieces: list[Piece | Fold] = []


class Fold(Struct, tag="fold"):
    """Pieces in a row that are shown only on demand."""

    title: str
    pieces: list[Piece]


class _Fate(Struct, frozen=True):
    """What a part takes over from the one that holds it."""

    gone: Action | None
    keys: Keys


def conversation(trial: Trial, keys: Mapping[PartId, Keys]) -> list[Piece]:
    """`keys` holds those that bind each part on which there is a decision."""
    return _Conversation(trial, keys).messages()


class _Conversation:
    def __init__(self, trial: Trial, keys: Mapping[PartId, Keys]) -> None:
        report = trial.report
        self._trial, self._keys, self._prompt, self._billed = trial, keys, report.prompt, report.budget.billed
        self._count = report.budget.meter.counter.count
        decisions = [each for outer in report.plan.decisions for each in (outer, *outer.on_hits)]
        self._decided = {decision.part.id: decision for decision in decisions}
        # A result that is one string shares its id with that string, so the type tells their changes apart.
        self._changes = {(type(each.part), each.part.id): each.text for each in changes_in(decisions)}
        self._unread = {result.id for result in self._prompt.newest_results}
        self._repairs: dict[str, list[str]] = {}
        for repair in report.repairs:
            for path in repair.paths:
                steps = path.split("/")
                for end in range(3, len(steps) + 1):
                    self._repairs.setdefault("/".join(steps[:end]), []).append(repair.name)
        removals = [repair for repair in report.repairs if repair.name.endswith("_removed")]
        self._removed = {path for repair in removals for path in repair.paths}

    def messages(self) -> list[Piece]:
        prompt, api, body = self._prompt, self._trial.api, self._trial.body
        turns = [(turn, ["pinned"]) for turn in prompt.system]
        question = next((t for group in reversed(prompt.groups) for t in reversed(group.turns) if t.instructs), None)
        for position, group in enumerate(prompt.groups):
            is_pinned = group.pinned_until == STILL_OPEN
            share = "pinned" if is_pinned else "history" if position < prompt.loop_start else "context"
            for turn in group.turns:
                is_task = turn.instructs and position == prompt.loop_start
                tags = {
                    "question" if turn is question else "task": turn is question or is_task,
                    "summary": turn.pin is Pin.SUMMARY,
                    "standing": turn.standing,
                    "context" if turn.results and is_pinned else share: True,
                }
                turns.append((turn, [tag for tag, holds in tags.items() if holds]))
        messages = [self._message(turn, tags) for turn, tags in turns]

        read = {turn.index for turn, _ in turns}
        for index in range(len(listed) if isinstance(listed := body.get(api.turns_key), list) else 0):
            if index not in read:
                ignored = self._message(Turn((api.turns_key, index), 0, index, CALL), [_IGNORED])
                messages.append(replace(ignored, speaker="message"))
        messages.sort(key=lambda message: -1 if message.index is None else message.index)

        taken = {api.turns_key, *(turn.id[0] for turn, _ in turns)}
        beside = {key: value for key, value in body.items() if key in api.prompt_keys - taken}
        pieces = [self._other(at, value, _Fate(None, ())) for at, value in others_in(beside, (), ())]
        tokens = self._billed(prompt.tokens - sum(turn.tokens for turn, _ in turns))
        if pieces or tokens > _MOST_FRAMING:
            speaker = "definitions" if pieces else "the provider's own text"
            messages.insert(0, Piece("text", "kept", tokens, tokens, speaker, tags=["pinned"], pieces=[*pieces]))
        return messages

    def _message(self, turn: Turn, tags: list[str]) -> Piece:
        decision = self._decided.get(turn.id)
        is_gone = (decision and decision.action == "dropped") or pointer(turn.id) in self._removed
        fate = _Fate("dropped" if is_gone else None, self._keys.get(turn.id, ()))
        parts: dict[PartId, Part] = {
            part.id: part for part in (*turn.prose, *turn.results, *turn.hits) if not isinstance(part, InlineHit)
        }
        parts |= {at: each for each in turn.attachments for at in (each.id, *each.further_ids)}
        pieces: list[Piece] = []
        hits = _by_string(turn.hits)
        for at, value in others_in(value_or_none(self._trial.body, turn.id), turn.id, parts):
            pieces += self._pieces(parts[at], at, hits, fate) if at in parts else [self._other(at, value, fate)]

        saved = sum(part.tokens - self._decided.get(part.id, part).tokens for part in (*turn.results, *turn.hits))
        left = 0 if is_gone else decision.tokens if decision else turn.tokens - saved
        is_changed = decision or any(piece.action != "kept" for piece in pieces)
        message = Piece("text", fate.gone or ("cut" if is_changed else "kept"), pieces=[*_numbered(pieces)])
        if len(pieces) == 1 and (pieces[0].action != "kept" or not is_changed):
            message = pieces[0]
        return replace(
            message,
            tokens=self._billed(turn.tokens),
            kept_tokens=self._billed(left),
            speaker=_SPEAKERS[turn.role],
            index=turn.index if turn.index >= 0 else None,
            tags=[*message.tags, *tags],
            keys=tuple(sorted({*fate.keys, *(key for piece in pieces for key in piece.keys)}, key=KEY_ORDER.index)),
            repairs=list(dict.fromkeys(self._repairs.get(pointer(turn.id), ()))),
        )

    def _pieces(self, part: Part, at: PartId, hits: _ByString, fate: _Fate) -> Iterator[Piece]:
        if isinstance(part, Prose):
            yield from self._string(part, hits.get(part.id, ()), fate)
        elif isinstance(part, Result):
            yield self._result(part, fate)
        elif isinstance(part, Hit):
            yield self._hit(part, fate)
        else:
            note = self._changes.get((type(part), part.id), "")
            gone = fate.gone or (None if note == "" else "cleared")
            piece = self._other(at, value_or_none(self._trial.body, at), _Fate(gone, fate.keys))
            if at == part.id:
                left = part.note_tokens if note and isinstance(part, Attachment) else 0 if gone else part.tokens
                piece.tokens, piece.kept_tokens = self._billed(part.tokens), self._billed(left)
                piece.text = [*piece.text, Stretch("added", note)] if note else piece.text
            yield piece

    def _other(self, at: PartId, value: Any, fate: _Fate) -> Piece:
        """What has no text of its own to cut, such as a call, an image or reasoning."""
        kind, name, text = described(at, value)
        is_removed = any(pointer(at[:end]) in self._removed for end in range(1, len(at) + 1))
        gone = fate.gone or ("dropped" if is_removed else None)
        keys = fate.keys if fate.gone else ()
        return Piece(kind, gone or "kept", name=name, keys=keys, text=marked(text, None if gone else text))

    def _string(self, prose: Prose, inside: Sequence[Hit], fate: _Fate) -> Iterator[Piece]:
        """Its own words and its hits, in their order."""
        spans = sorted([hit for hit in inside if isinstance(hit, TextHit)], key=lambda hit: hit.span.start)
        if inside and not spans:  # records, with nothing but punctuation between them
            yield from [self._hit(hit, fate) for hit in inside]
            return
        edges = [0, *(edge for hit in spans for edge in (hit.span.start, hit.span.end)), len(prose.whole)]
        own = [(start, prose.whole[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)]
        # While a hit stays, the string changes only in stretches, which are spliced as hits are.
        is_spliced = any(self._action(hit, fate) in ("kept", "cut") for hit in spans)
        if fate.gone or ((Prose, prose.id) in self._changes and not is_spliced):
            as_one = marked("".join(text for _, text in own), None if fate.gone else self._changes[Prose, prose.id])
            texts = _divided(as_one, [len(text) for _, text in own])
        else:
            texts = [marked(text, text and self._changes.get((TextHit, (*prose.id, at)), text)) for at, text in own]
        for number, stretches in enumerate(texts):
            if any(stretch.text.strip() for stretch in stretches):
                yield self._text(stretches, fate)
            if number < len(spans):
                yield self._hit(spans[number], fate)

    def _text(self, stretches: list[Stretch], fate: _Fate) -> Piece:
        old, new = ("".join(each.text for each in stretches if each.mark != other) for other in ("added", "lost"))
        is_left = any(stretch.mark == "kept" for stretch in stretches)
        action: Action = "kept" if new == old else fate.gone or ("cut" if is_left else "cleared")
        tokens = [self._billed(self._count(text)) for text in (old, new)]
        return Piece("text", action, tokens[0], tokens[1], keys=() if new == old else fate.keys, text=stretches)

    def _hit(self, hit: Hit, fate: _Fate) -> Piece:
        action = self._action(hit, fate)
        piece = self._decided_piece(hit, action, fate)
        piece.score = hit.score
        piece.tags = ["several passages"] if hit.weak else []
        passage = hit.passage()
        new = passage if action == "kept" else self._cut_passage(hit) if action == "cut" else None
        piece.text = marked(passage, new)
        return piece

    def _cut_passage(self, hit: Hit) -> str:
        changes = {change.part.id: change.text for change in self._decided[hit.id].changes}
        if isinstance(hit, BlockHit):
            return "\n".join(filter(None, [changes.get(passage.id, passage.text) for passage in hit.passages]))
        new = changes[hit.id] or ""
        if isinstance(hit, TextHit):
            span = hit.span
            return new[span.text_start - span.start : len(new) - (span.end - span.text_end)]
        return new

    def _result(self, result: Result, fate: _Fate) -> Piece:
        action, decision = self._action(result, fate), self._decided.get(result.id)
        piece = self._decided_piece(result, action, fate)
        if result.call:
            piece.source = " ".join(result.call)[:_LONGEST_SOURCE]
            piece.name = None if result.name == result.call[0] else result.name
        piece.tags = ["unread"] if result.id in self._unread else []
        content = result.content
        if content is None:
            content = self._text_of(result)
        if isinstance(content, str):
            content = [Prose(result.id, result.tokens, content, content, result.counter)]

        if fate.gone or (Result, result.id) in self._changes:  # it is gone, or one new text
            old = "\n".join([self._text_of(block) for block in content])
            piece.text = marked(old, None if fate.gone else self._changes[Result, result.id])
            return piece
        hits = _by_string(result.hits() if decision is None or decision.action == "kept" or decision.on_hits else ())
        inner = [each for block in content for each in self._pieces(block, block.id, hits, _Fate(None, piece.keys))]
        if [each.kind for each in inner] == ["text"]:
            piece.text = inner[0].text
        else:
            piece.pieces = [*_numbered(inner)]
        return piece

    def _text_of(self, block: Part) -> str:
        if isinstance(block, Prose):
            return block.whole
        if isinstance(block, Hit):
            return block.passage()
        return described(block.id, value_or_none(self._trial.body, block.id))[2]

    def _action(self, part: Hit | Result, fate: _Fate) -> Action:
        decision = self._decided.get(part.id)
        return fate.gone or (decision.action if decision else "kept")

    def _decided_piece(self, part: Hit | Result, action: Action, fate: _Fate) -> Piece:
        left = 0 if fate.gone else self._decided.get(part.id, part).tokens
        keys = () if action == "kept" else self._keys.get(part.id, fate.keys)
        kind = part.kind.replace("_", " ")
        return Piece(kind, action, self._billed(part.tokens), self._billed(left), name=part.name, keys=keys)


def _by_string(hits: Sequence[Hit]) -> _ByString:
    by_string: _ByString = {}
    for hit in hits:
        if isinstance(hit, InlineHit):
            by_string.setdefault(hit.within.id, []).append(hit)
    return by_string


def _numbered(pieces: list[Piece]) -> list[Piece]:
    """A hit without a name goes by its place, as in the report."""
    for number, hit in enumerate([piece for piece in pieces if piece.kind == "hit"], 1):
        hit.name = hit.name or f"#{number}"
    return pieces


def _divided(stretches: list[Stretch], lengths: list[int]) -> list[list[Stretch]]:
    """The stretches of each of the texts, of these lengths, that were marked as one."""
    divided: list[list[Stretch]] = [[] for _ in lengths]
    number, left = 0, lengths[0]
    for stretch in stretches:
        text = stretch.text
        while stretch.mark != "added" and len(text) > left and number + 1 < len(lengths):
            divided[number] += [Stretch(stretch.mark, text[:left])] if left else []
            text, number = text[left:], number + 1
            left = lengths[number]
        divided[number].append(Stretch(stretch.mark, text))
        left -= len(text) * (stretch.mark != "added")
    return divided
