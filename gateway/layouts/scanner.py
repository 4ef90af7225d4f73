"""What the scanners of all layouts share: a rule's wrapper, and the block that they return."""

import re
from abc import ABC, abstractmethod

from gateway.layouts.patterns import INDENT, LINE_BREAKS, LINE_END, expand, unnamed, whole_line
from gateway.layouts.rule import Rule
from gateway.layouts.span import Span

NEVER = "(?!)"

# The hits of one block, and where it ends.
Found = tuple[list[Span], int]


class Unreadable(Exception):
    """Neither this block nor a later one can be read, so a text full of openers is searched only once."""


class Scanner(ABC):
    """A compiled rule. Patterns named `next_...` are searched for, and begin with the line break before their line."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.separator = whole_line(rule.separator) + LINE_BREAKS if rule.separator else NEVER
        self.start = INDENT + expand(rule.start) if rule.start else NEVER
        self.close = whole_line(rule.close) if rule.close else NEVER
        # A separator leads the hit after it: hits mostly go from the tail, and then none is left dangling.
        self.item = re.compile(f"(?:{self.separator})?{self.start}" if rule.separator else self.start)
        first_item = unnamed(self.item.pattern)

        if rule.open is None:
            self.trigger = f"(?={first_item})"
        elif rule.start:
            # A block that has lost all its hits is still a block, or the example before it would take its place.
            first_hit = f"{LINE_BREAKS}(?={first_item}|{self.close})"
            self.trigger = f"{expand(rule.open)}(?:{first_hit}|{NEVER if rule.end else f'(?={first_item})'})"
        elif rule.inline:
            self.trigger = rf"{expand(rule.open)}(?:[ \t\r]*+\n)?"
        else:
            self.trigger = rf"{expand(rule.open)}{LINE_END}[ \t\r]*+\n?"
        # Ends where the block's first hit begins.
        self.opener = re.compile(INDENT + self.trigger if rule.open else self.trigger)
        self.next_open = re.compile(rf"\n{INDENT}{expand(rule.open or NEVER)}{'' if rule.inline else LINE_END}")
        self.once = rule.occurrence == "first"

    def earliest(self, text: str) -> int:
        """For a rule with `after`: where its first block may begin."""
        return 0

    @abstractmethod
    def scan(self, text: str, opener: re.Match[str]) -> Found | None:
        """The block that `opener` begins, or None if it begins none."""
