"""Tells a prompt's own `Question:` line from one inside a passage, as in a page of frequent questions."""

import re
from collections.abc import Sequence
from itertools import pairwise

from gateway.layouts import fences
from gateway.layouts.patterns import INDENT

NEAR = 600  # characters; a question is seldom longer, and a passage seldom shorter
ANSWER_REACH = 1500  # characters
ANSWER = r"(?i:answer|a|antwort|réponse|respuesta|resposta|ответ|答案?|回答)"

# A template's last line leaves the answer open, or only says what it is to be like.
_ANSWERED = re.compile(rf"\n{INDENT}[#* ]{{0,5}}{ANSWER}\** ?[:：]\**+\s*+(?![<\[({{]|Let['’]s )\S")


def is_answered(text: str, start: int, end: int) -> bool:
    """Whether an answer follows the question whose line ends at `start`."""
    return _ANSWERED.search(text, start, min(end, start + ANSWER_REACH)) is not None


def unanswered(text: str, lines: Sequence[re.Match[str]], end: int) -> list[re.Match[str]]:
    """A lone answered question near the end counts too, as a user may ask whether an answer is right."""
    ends = [line.start() for line in lines[1:]] + [end]
    answered = [is_answered(text, line.end(), its_end) for line, its_end in zip(lines, ends, strict=False)]
    is_lone = sum(answered) == 1
    return [line for line, has in zip(lines, answered, strict=True) if not has or (is_lone and end - line.end() < NEAR)]


def outside_fences(text: str, lines: Sequence[re.Match[str]], end: int) -> list[re.Match[str]]:
    """The first, and those that no fence encloses which opens after it."""
    last_closer = fences.last_closer(text, lines[0].end(), end)
    outside = [lines[0]]
    is_open = False
    for before, line in pairwise(lines):
        is_open ^= fences.left_open(text, before.end(), line.start())
        if not is_open or last_closer < line.start():
            outside.append(line)
    return outside
