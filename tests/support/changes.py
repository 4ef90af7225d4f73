"""Walks a request as received and as sent side by side, and accounts for every difference between the two."""

import json
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

from tests.support.anatomy import (
    HIT,
    OMITTED,
    PLACEHOLDER,
    SOURCES,
    THINKING,
    TURNS_KEY,
    blocks_in,
    is_stand_in,
    source_text,
    source_texts,
    texts_in,
)
from tests.support.cuts import LINES_NOTE, ends_kept, is_choice_of_lines, is_cut_result, is_passage_of

CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_BINDING = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
_WORKINGS = (*THINKING, "server_tool_use", "web_search_tool_result")
_NOT_ATTACHMENTS = ("tool_use", "tool_result", *_WORKINGS, *SOURCES)


class Unexplained(AssertionError):
    """A difference that is neither a trim that the report tells of, nor a repair."""


@dataclass(frozen=True)
class _Place:
    pointer: str  # into the request as received
    has_hits: bool = False
    is_cut: bool = False  # the report says so of the turn or the result that this lies in
    in_result: bool = False

    def __truediv__(self, key):
        return replace(self, pointer=f"{self.pointer}/{key}")

    def require(self, condition, problem):
        if not condition:
            raise Unexplained(f"{self.pointer}: {problem}")


def repairs_shown(received, sent, report, budget):
    """The pairs of a repair's name and place that the two anatomies show. Raises `Unexplained`.

    `report` is as a dict. It says which turns and results were trimmed, and is asked about repairs only where a
    trim and a repair look the same.
    """
    walk = _Walk(received, report, budget)
    walk.request(sent)
    return _by_cause(walk.repairs | (walk.trims_or_repairs & repairs_named(report) if walk.trims_or_repairs else set()))


def repairs_named(report):
    return _by_cause({(repair["name"], path) for repair in report["repairs"] for path in repair["paths"]})


def _by_cause(repairs):
    """Once citations are switched off, those in answers go too, whether or not they were also stale."""
    off, stale = "citations_switched_off", "stale_citations_removed"
    is_off = any(name == off for name, _ in repairs)
    return {(off if is_off and name == stale else name, pointer) for name, pointer in repairs}


class _Walk:
    def __init__(self, received, report, budget):
        self.repairs, self.trims_or_repairs = set(), set()
        self._binds_thinking = received.body.get("thinking") == {"type": "between_tools"}
        self._received, self._cap = received, report["cap"]
        self._excerpts = budget.get("context_selection") == "relevance"
        self._cap_field = budget.get("response_field")
        self._turns = {int(i["id"].split()[0]): i["action"] for i in report["items"] if i["kind"] == "turn"}
        self._results = {item["id"]: item["action"] for item in report["items"] if item["kind"] == "tool_result"}

    def _found(self, name, place):
        self.repairs.add((name, place.pointer))

    def request(self, sent):
        new, old, top = dict(sent.body), dict(self._received.body), _Place("")
        self._caps(new, old, top)
        self._thinking(new, old, top)
        for key in ("system", "instructions", "input"):
            if key in old and key in new and not (key == "input" and isinstance(old[key], list)):
                self._content(new[key], old[key], _Place(f"/{key}", has_hits=True))
                new[key] = old[key]
        if isinstance(old[key := TURNS_KEY[sent.api]], list):
            self._messages(sent.listed, top / key)
            new[key] = old[key]
        if "documents" in old and "documents" in new:
            self._documents(new["documents"], old["documents"], top / "documents")
            new["documents"] = old["documents"]
        _same(new, old, top)

    # Settings. These take what they have accounted for out of `new` and `old`, or make it equal.

    def _caps(self, new, old, top):
        for field in CAP_FIELDS:
            if field in old and field not in new:
                (top / field).require(self._cap_field in new, "the cap is gone")
                self._found("cap_moved", top / field)
                del old[field]
            elif field in new:
                (top / field).require(new[field] == self._cap, "the cap is not the one reported")
                _accept(new, old, field)

    def _thinking(self, new, old, top):
        place, thinking, asked = top / "thinking", dict(new.get("thinking", {})), old.get("thinking", {})
        if _BINDING.items() <= thinking.items():
            self._found("thinking_unbound", place)
            del thinking["block_binding"]
            if thinking == {"type": "adaptive"} != asked:  # the default, spelled out only to hold the binding
                thinking = {}
        if asked and not thinking:
            self._found("thinking_removed", place)
            self._context_edits(old, top / "context_management")
            del old["thinking"]
        elif thinking.get("budget_tokens", 0) < asked.get("budget_tokens", 0):
            self._found("thinking_budget_lowered", place / "budget_tokens")
            _same(thinking | {"budget_tokens": asked["budget_tokens"]}, asked, place)
        else:
            _same(thinking, asked, place)
        _accept(new, old, "thinking")

    def _context_edits(self, old, place):
        if "context_management" in old:
            edits = []
            for number, edit in enumerate(old["context_management"]["edits"]):
                if edit["type"].startswith("clear_thinking"):
                    self._found("thinking_removed", place / "edits" / number)
                else:
                    edits.append(edit)
            old["context_management"] = old["context_management"] | {"edits": edits}

    # Messages.

    def _documents(self, new, old, place):
        kept = {document["title"]: document for document in new}
        staying = [(number, document) for number, document in enumerate(old) if document["title"] in kept]
        place.require([each["title"] for _, each in staying] == [each["title"] for each in new], "another order")
        for number, document in staying:
            heir = kept[document["title"]]
            self._passage(heir["text"], document["text"], place / number)
            _same(heir | {"text": document["text"]}, document, place / number)

    def _messages(self, sent, place):
        staying = self._staying(place)
        place.require(len(sent) == len(staying), f"{len(sent)} messages arrive, and the report keeps {len(staying)}")
        waiting = []  # Anthropic's system messages, on their way to a place where they may stand
        for new in sent:
            if new.kind == "system" and waiting:
                old = waiting.pop(0)
                self._found("system_message_moved", place / old.index)
            else:
                while self._received.api == "messages" and new.kind != "system" and staying[0].kind == "system":
                    waiting.append(staying.pop(0))
                    place.require(staying, "a system message is gone")
                old = staying.pop(0)
                (place / old.index).require(not waiting or new.raw["role"] == "user", "a system message went too far")
            self._message(dict(new.raw), old, place / old.index)

    def _staying(self, place):
        """Expired system text goes with the turn after it, and in no other way."""
        staying, next_went = [], False
        for message in reversed(self._received.listed):
            if message.kind != "system":
                next_went = self._is_dropped(message)
            if message.expired and next_went:
                self._found("expired_system_message_removed", place / message.index)
            elif not self._is_dropped(message):
                staying.append(message)
        return staying[::-1]

    def _is_dropped(self, message):
        """A message of a loop that carries results is told of by those."""
        return "dropped" in (self._turns.get(message.index), *map(self._results.get, message.results))

    def _message(self, new, message, place):
        old, is_cut = dict(message.raw), self._turns.get(message.index) == "cut"
        if message.kind == "answer" and is_cut and "reasoning_content" not in new:
            old.pop("reasoning_content", None)
        if message.kind == "answer" and "id" in old and "id" not in new:
            place.require(self._turns.get(message.index - 1) == "dropped", "the id is gone, and not its reasoning")
            self._found("answer_id_removed", place / "id")
            del old["id"]
        key = "output" if "output" in old else "content"
        if key in old and key in new:
            if call := old.get("tool_call_id") or old.get("call_id"):
                self._result(new[key], old[key], call, place / key)
            else:
                has_hits = message.kind in ("system", "user") and not message.expired
                self._content(new[key], old[key], replace(place / key, has_hits=has_hits, is_cut=is_cut))
            new[key] = old[key]
        _same(new, old, place)

    def _result(self, new, old, call, place):
        action = self._results[call]
        if action == "cleared":
            _same(new, PLACEHOLDER, place)
        elif action == "cut" and isinstance(new, str) and LINES_NOTE in new:
            place.require(is_choice_of_lines(new, texts_in(old)), f"{new!a} are no lines of {old!a}")
        else:
            self._content(new, old, _Place(place.pointer, action == "cut", action == "cut", in_result=True))

    # Content.

    def _content(self, new, old, place):
        if isinstance(new, str) and isinstance(old, str):
            self._text(new, old, place)
        elif isinstance(new, list) and isinstance(old, list):
            self._parts(list(new), old, place)
        else:
            _same(new, old, place)

    def _parts(self, new, old, place):
        """Parts have no ids, so some way of pairing them in order must explain all."""
        new = self._without_stand_ins(new, old, place)
        before, failures = set(self.repairs), []
        for numbers in combinations(range(len(old)), len(new)):
            heirs = [dict(zip(numbers, new, strict=True)).get(number) for number in range(len(old))]
            if all(_is_heir(heirs[n], old[n], place) or _is_note(heirs[n]) for n in numbers):
                try:
                    return self._paired_parts(heirs, old, place)
                except Unexplained as failure:
                    failures.append(str(failure))
                    self.repairs = set(before)
        raise Unexplained("\nor ".join(failures) or f"{place.pointer}: something in {new!a} is new, or out of order")

    def _paired_parts(self, heirs, old, place):
        """`heirs` has what became of each old part, or None."""
        only_searches = {heir["type"] for heir in heirs if heir} == {"search_result"}
        for number, (heir, part) in enumerate(zip(heirs, old, strict=True)):
            if heir and _is_heir(heir, part, place):
                self._part(heir, part, place / number)
            elif part["type"] in THINKING and self._binds_thinking:
                (place / number).require(not heir or len(list(filter(None, heirs))) == 1, "a needless note")
                found = self.trims_or_repairs if place.is_cut else self.repairs
                found.add(("bound_thinking_removed", (place / number).pointer))
            elif heir:
                (place / number).require(_may_become_note(number, old, place), "the part became a note")
            elif place.in_result and only_searches and _may_become_note(number, old, place):
                self._found("note_left_out", place / number)
            else:
                (place / number).require(_may_go(number, old, heirs, place), "the part is gone")
        self._cache_marks(heirs, old, place)

    def _without_stand_ins(self, new, old, place):
        titles = [part.get("title") for part in old]
        for part, following in pairwise([*new, {"type": "end"}]):
            if is_stand_in(part) and not is_stand_in(following):
                place.require(following["type"] in SOURCES and following["title"] in titles, "a stand-in for nothing")
                self._found("stand_ins_added", place / titles.index(following["title"]))
        return [part for part in new if not is_stand_in(part)]

    def _part(self, new, old, place):
        new, old = dict(new), dict(old)
        if "cache_control" not in old:
            new.pop("cache_control", None)  # judged with the whole list
        if "citations" in old and "citations" not in new:
            name = "citations_switched_off" if old["type"] in SOURCES else "stale_citations_removed"
            self._found(name, place / "citations")
            del old["citations"]
        if old["type"] == "tool_result":
            self._result(new["content"], old["content"], old["tool_use_id"], place / "content")
            new["content"] = old["content"]
        elif old["type"] in SOURCES and place.has_hits:
            self._passage(source_text(new), source_text(old), place)
            old = _with_source_texts(old, source_texts(new))
        elif "text" in old:
            self._text(new["text"], old["text"], place / "text")
            new["text"] = old["text"]
        _same(new, old, place)

    def _cache_marks(self, heirs, old, place):
        """A mark passes to the note in its part's place, or else to the last part of its type that stays before it."""
        expected = [part.get("cache_control") for part in old]
        for number, part in enumerate(old):
            if "cache_control" in part and heirs[number] is None:
                for earlier in reversed(range(number)):
                    if heirs[earlier] and (expected[earlier] or old[earlier]["type"] == part["type"]):
                        expected[earlier] = expected[earlier] or part["cache_control"]
                        break
        for number, (heir, part, mark) in enumerate(zip(heirs, old, expected, strict=True)):
            ends_message = number == len(old) - 1 and not place.in_result and place.pointer.startswith("/messages")
            if heir and ends_message and not mark and "cache_control" in heir:
                place.require(self._later_marks(place)[:1] == [heir["cache_control"]], "cache_control is invented")
                self._found("cache_mark_added", place / number / "cache_control")
            elif heir:
                _same(heir.get("cache_control"), mark, place / number / "cache_control")
                if mark and ("cache_control" not in part or heir["type"] != part["type"]):
                    self._found("cache_mark_moved", place / number / "cache_control")

    def _later_marks(self, place):
        """A mark may be added only before one of the client's own."""
        later = self._received.body["messages"][int(place.pointer.split("/")[2]) + 1 :]
        return [block["cache_control"] for block in blocks_in(later) if "cache_control" in block]

    # Text.

    def _text(self, new, old, place):
        if new == old:
            return
        expected = self._with_hits_as_in(new, old, place) if place.has_hits else old
        if new == (expected if expected.strip() else OMITTED):
            return
        place.require(place.is_cut, f"{old!a} became {new!a}")
        is_cut = is_cut_result(new, expected, self._excerpts) if place.in_result else ends_kept(new, expected)
        place.require(is_cut, f"{new!a} is no cut of {old!a}")

    def _with_hits_as_in(self, new, old, place):
        kept = {found["id"]: found["text"] for found in HIT.finditer(new)}

        def as_sent(found):
            if found["id"] not in kept:
                return ""
            self._passage(kept[found["id"]], found["text"], place)
            return found["tag"] + kept[found["id"]] + old[found.end("text") : found.end()]

        return HIT.sub(as_sent, old)

    def _passage(self, new, old, place):
        place.require(is_passage_of(new, old, self._excerpts), f"{new!a} is no part of the hit {old!a}")


def _same(new, old, place):
    """As JSON, so that the order of keys counts, and 1 is not true."""
    if json.dumps(new) != json.dumps(old):
        if isinstance(new, dict) and isinstance(old, dict) and list(new) == list(old):
            for key in old:
                _same(new[key], old[key], place / key)
        place.require(False, f"{old!a} became {new!a}")


def _accept(new, old, key):
    """A key that both have must still keep its place."""
    if key in new and key in old:
        new[key] = old[key]
    else:
        new.pop(key, None)
        old.pop(key, None)


def _is_note(part):
    return part.get("text") == OMITTED and part.keys() <= {"type", "text", "cache_control"}


def _is_heir(new, old, place):
    """Whether `new` stands for `old`. A part's text is judged afterwards."""
    if new["type"] != old["type"] or new.get("title") != old.get("title"):
        return False
    return "text" not in old or new["text"] != OMITTED or (place.has_hits and not HIT.sub("", old["text"]).strip())


def _may_become_note(number, parts, place):
    if parts[number]["type"] in SOURCES:  # one note, so that the list cannot be left empty
        return place.has_hits and number == 0 and all(part["type"] in SOURCES for part in parts)
    if "text" in parts[number]:
        return place.is_cut and place.in_result and _is_in_the_middle(number, parts, place)
    return place.is_cut and parts[number]["type"] not in _NOT_ATTACHMENTS


def _is_in_the_middle(number, parts, place):
    """Of the parts that a cut shares its room among."""
    shared = [n for n, part in enumerate(parts) if "text" in part or (place.in_result and part["type"] not in SOURCES)]
    return number in shared[1:-1]


def _may_go(number, parts, heirs, place):
    if parts[number]["type"] in SOURCES:
        return place.has_hits
    if not place.is_cut or parts[number]["type"] in _WORKINGS:
        return place.is_cut
    before = [heir for heir in heirs[:number] if heir and heir["type"] not in SOURCES]
    is_noted = not place.in_result or (before and _is_note(before[-1]))
    return is_noted and _is_in_the_middle(number, parts, place) and (place.in_result or "text" in parts[number])


def _with_source_texts(block, texts):
    if block["type"] == "document":
        return block | {"source": block["source"] | {"data": texts[0]}}
    return block | {"content": [part | {"text": text} for part, text in zip(block["content"], texts, strict=False)]}
