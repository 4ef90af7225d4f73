"""The form in which presets and users describe a layout."""

import re
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from gateway.layouts.patterns import expand, refers_back
from gateway.layouts.span import Place


class Rule(BaseModel):
    """How an application marks its hits. Markers are regular expressions."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    roles: tuple[Place, ...] = Field(
        default=("system", "user", "tool"), min_length=1, description="The messages to look in."
    )
    open: str | None = Field(default=None, description="The whole line before the first hit.")
    close: str | None = Field(default=None, description="The whole line after the last hit.")
    start: str | None = Field(
        default=None,
        description="What begins each hit, at the start of a line. Groups named `id` and `score` label the hit.",
    )
    end: str | None = Field(
        default=None, description="What ends each hit. Without it, a hit runs to the next one or to `close`."
    )
    separator: str | None = Field(
        default=None,
        description="The whole line between two hits. With neither this nor `start`, all that lies between `open` "
        "and `close` is one weak region, to which only the token limits apply.",
    )
    numbered: bool = Field(
        default=True,
        description="Where `start` holds a number, the hits count up, and a footnote or a list inside one is no hit.",
    )
    inline: bool = Field(
        default=False, description="The first passage may begin on the line of `open`. With `start` it always may."
    )
    after: str | None = Field(
        default=None, description="The start of a line that must come before `open`, such as that of the question."
    )
    require_close: bool = Field(
        default=True, description="If false, the hits run to the end of the text where no `close` is found."
    )
    instructions: str | None = Field(
        default=None, description="The start of a line at which the template's own words follow the last passage."
    )
    resume: str | None = Field(
        default=None,
        description="The start of a line, at or after `close`, where the prompt has certainly resumed. "
        "A `close` line beyond it belongs to the question.",
    )
    require_resume: bool = Field(default=False, description="There are no hits unless `resume` is found.")
    occurrence: Literal["every", "first", "last", "longest"] = Field(
        default="every", description="Which block holds the hits when `open` occurs more than once."
    )
    order: Literal["best_first", "best_last"] = Field(
        default="best_first", description="With `best_last`, a hit without a score takes its position as its score."
    )

    @field_validator("open", "close", "start", "end", "separator", "resume", "after", "instructions")
    @classmethod
    def _is_usable(cls, marker: str | None, info: ValidationInfo) -> str | None:
        if marker is None:
            return None
        if refers_back(marker):
            raise ValueError("a marker cannot hold a backreference")
        try:
            re.compile(marker)
            pattern = re.compile(expand(marker))
        except (re.error, OverflowError) as error:
            raise ValueError(f"not a regular expression: {getattr(error, 'msg', error)}") from None
        if pattern.match("") or pattern.fullmatch("\n"):
            raise ValueError("a marker must match some visible text")
        if marker.startswith("^"):
            raise ValueError(r"leave out ^: markers start a line anyway, and `end` does if it begins with \n")
        allowed = {"id", "score"} if info.field_name in ("start", "end") else set()
        if unknown := sorted(pattern.groupindex.keys() - allowed):
            raise ValueError(f"unknown group {unknown[0]!r}: only `start` and `end` capture, as `id` and `score`")
        return marker

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        mistakes = {
            "a rule needs `open` or `start`": not (self.open or self.start),
            "`end` needs `start`": self.end and not self.start,
            "`close` needs `open`": self.close and not self.open,
            "`occurrence` needs `open`": self.occurrence != "every" and not self.open,
            "`inline` needs `open`, and no `end`": self.inline and (self.end or not self.open),
            "`after` needs `open`, and no `end`": self.after and (self.end or not self.open),
            "`instructions` needs a rule without `end`": self.instructions and self.end,
            "`require_close` needs `close`, and no `end`": not self.require_close and (self.end or not self.close),
            "`resume` needs `close`, and no `end`": self.resume and (self.end or not self.close),
            "`require_resume` needs `resume`": self.require_resume and not self.resume,
            "without `close` or `end` the last hit would swallow the question: add one, or take user out of `roles`,"
            " or give the start of a question that comes first as `after`": (
                not ((self.close and self.require_close) or self.end or self.after) and "user" in self.roles
            ),
        }
        for mistake, made in mistakes.items():
            if made:
                raise ValueError(mistake)
        return self
