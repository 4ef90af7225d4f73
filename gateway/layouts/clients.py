"""How agent clients mark what they send: a tool's output, a reminder, a summary, or what must stay in view."""

import fnmatch
import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


class Mark(Enum):
    OBSERVATION = auto()  # a tool's output in a user message
    INSTRUCTION = auto()  # a new task at the end of such a message
    REMINDER = auto()  # the client's own words, and not the user's
    STANDING = auto()  # what the agent goes on relying on
    SUMMARY = auto()
    SUMMARY_FOLLOWS = auto()  # in the next answer
    SUMMARY_REQUEST = auto()
    UNCHANGED = auto()  # a result that only points to the earlier one of the same call


# `user`, `system` and `result` match the start of a text, and `tool` a whole name. The others are found anywhere.
Where = Literal["user", "system", "result", "tool", "arguments", "observation"]


class Marker(Struct, frozen=True):
    client: str
    mark: Mark
    where: Where
    pattern: str


def _only(tag: str) -> str:
    """Nothing but elements with this tag."""
    return rf"(?>\s*<{tag}>(?s:.*?)</{tag}>)+\s*\Z"


# The first row that matches counts. Each has a sample in tests/layouts/test_clients.py.
MARKERS = (
    Marker("Claude Code", Mark.STANDING, "user", r"<system-reminder>\s*Codebase and user instructions"),
    Marker("Claude Code", Mark.STANDING, "user", r"Base directory for this skill:"),
    Marker("Claude Code", Mark.REMINDER, "user", _only("system-reminder")),
    Marker("Claude Code", Mark.REMINDER, "user", r"Tool loaded\.\s*\Z|\[Request interrupted by user[^\]\n]*\]\s*\Z"),
    Marker("Claude Code", Mark.SUMMARY, "user", r"This session is being continued from a previous conversation"),
    Marker("Claude Code", Mark.SUMMARY_REQUEST, "user", r"CRITICAL: Respond with TEXT ONLY"),
    Marker("Claude Code", Mark.UNCHANGED, "result", r"(?i:[^\n]{0,40}\bunchanged since (?:your |the )?last read)"),
    Marker("Claude Code, OpenCode", Mark.STANDING, "tool", r"(?i:(?:(?:load|use|activate)_?)?skill(?:_view)?)"),
    Marker("Claude Code, OpenCode", Mark.STANDING, "tool", r"(?i:agent|task)"),
    Marker("Codex", Mark.STANDING, "user", r"# AGENTS\.md instructions"),
    Marker("Codex", Mark.STANDING, "user", r"Message Type: FINAL_ANSWER\n"),
    Marker("Codex", Mark.STANDING, "arguments", r"(?:SKILL|AGENTS|CLAUDE)\.md"),
    Marker("Codex", Mark.REMINDER, "user", _only("environment_context")),
    Marker("Codex", Mark.SUMMARY, "user", r"Another language model started to solve this problem"),
    Marker("Codex", Mark.SUMMARY_REQUEST, "user", r"You are performing a CONTEXT CHECKPOINT COMPACTION"),
    Marker("OpenCode", Mark.SUMMARY_FOLLOWS, "user", r"What did we do so far\?\Z"),
    Marker("OpenCode", Mark.SUMMARY_REQUEST, "system", r"[^\n]{0,40}\bsummarization agent"),
    Marker("smolagents", Mark.INSTRUCTION, "observation", r"\nNew task:\n"),
    Marker("smolagents", Mark.OBSERVATION, "user", r"Call id: \S+\n(?:Observation|Error):"),
    Marker("smolagents, ReAct", Mark.OBSERVATION, "user", r"[\s*#]*(?i:observation)\**:"),
    Marker("mini-swe-agent", Mark.OBSERVATION, "user", r"\s*<returncode>"),
    Marker("Cline", Mark.OBSERVATION, "user", r"\[\w+(?: [^\n]{0,300})?\] Result:"),
    Marker("Cline", Mark.REMINDER, "user", _only("environment_details")),
    Marker("any", Mark.OBSERVATION, "user", r"\s*[<\[]?(?i:tool[ _](?:result|response|output))s?[:>\]]"),
    # What a trim left of an observation is still one.
    Marker("gateway", Mark.OBSERVATION, "user", r"\(result omitted[,)]"),
)
_SEARCHED_ARGUMENTS = 500  # characters; a path comes early, and a written file may be huge


class PinRule(BaseModel):
    """What matches stays in the prompt after all else of its kind has gone. Give one of the two keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tool: str | None = Field(default=None, description="A pattern, such as `load_policy*`, for the name of a tool.")
    text: str | None = Field(default=None, description="A regular expression to find in a user message or a result.")

    @field_validator("text")
    @classmethod
    def _compiles(cls, text: str | None) -> str | None:
        try:
            re.compile(text or "")
        except (re.error, OverflowError) as error:
            raise ValueError(f"not a regular expression: {getattr(error, 'msg', error)}") from None
        return text

    @model_validator(mode="before")
    @classmethod
    def _has_one_key(cls, keys: Any) -> Any:
        if not isinstance(keys, dict) or (keys.keys() <= {"tool", "text"} and len([*filter(None, keys.values())]) != 1):
            raise ValueError('write either `tool` or `text`, as in `{tool: "load_policy*"}`')
        return keys


class Markers:
    """The table, and one budget's own rules."""

    def __init__(self, rules: Sequence[PinRule]) -> None:
        self._tools = [re.compile(fnmatch.translate(rule.tool), re.IGNORECASE) for rule in rules if rule.tool]
        self._texts = [re.compile(rule.text) for rule in rules if rule.text]
        self.has_text_rules = bool(self._texts)

    def of_user_text(self, text: str) -> Mark | None:
        if not (found := _USER.match(text)):
            return None
        mark = _mark_of(found)
        return (_mark_of(_OBSERVATION.search(text)) or mark) if mark is Mark.OBSERVATION else mark

    def task_start(self, observation: str) -> int:
        """Where the new task begins, in a text that is marked as an instruction."""
        return found.start() if (found := _OBSERVATION.search(observation)) else 0

    def of_system_text(self, text: str) -> Mark | None:
        return _mark_of(_SYSTEM.match(text))

    def points_back(self, result: str) -> bool:
        return _mark_of(_RESULT.match(result)) is Mark.UNCHANGED

    def pins(self, texts: Sequence[str]) -> bool:
        return any([pattern.search(text) for pattern in self._texts for text in texts])

    def is_standing_call(self, tool: str, arguments: str) -> bool:
        found = _TOOL.fullmatch(tool) or _ARGUMENTS.search(arguments, 0, _SEARCHED_ARGUMENTS)
        return _mark_of(found) is Mark.STANDING or any([pattern.match(tool) for pattern in self._tools])


@lru_cache(maxsize=256)
def markers_for(rules: tuple[PinRule, ...]) -> Markers:
    return Markers(rules)


def _compiled(where: Where) -> re.Pattern[str]:
    """An empty group after each row's pattern tells which one matched."""
    rows = [(number, marker) for number, marker in enumerate(MARKERS) if marker.where == where]
    return re.compile("|".join(f"(?:{marker.pattern})(?P<row{number}>)" for number, marker in rows))


def _mark_of(found: re.Match[str] | None) -> Mark | None:
    return MARKERS[int(found.lastgroup[3:])].mark if found and found.lastgroup else None


_USER, _SYSTEM, _RESULT = _compiled("user"), _compiled("system"), _compiled("result")
_TOOL, _ARGUMENTS, _OBSERVATION = _compiled("tool"), _compiled("arguments"), _compiled("observation")
