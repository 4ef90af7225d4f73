"""The words of home-made templates, which label their passages and their question in many ways."""

from gateway.layouts.questions import ANSWER
from gateway.layouts.rule import Rule


def _label(words: str) -> str:
    """As `Context:`, `**Context:**`, `## Context` or `=== Context ===`, in any letter case."""
    return rf"(?=\S)(?:[#*=\[-]{{1,12}}+ ?)?(?i:{words})(?:\** ?[:：]\**+(?: ?[=-]{{2,}}+$)?|(?: ?[*=\]-]{{1,12}}+)?$)"


_PASSAGES = (
    "contexts?|sources|documents|passages|excerpts|snippets|chunks|references|search results|knowledge base"
    "|contexto|contexte|kontext|контекст|上下文|参考资料"
)
_KIND = "(?:retrieved|relevant|provided|additional|reference|source|document|background) "
_ANNOUNCED = "following|this|these|retrieved|provided|relevant|given|here(?: is|'s| are)"
# Such as "Answer from the following context:". Few lines end in a colon, so that is tested first.
_SENTENCE = (
    r"(?=[^\r\n]{1,400}+(?:(?<=:)|(?<=: )))"
    rf"(?>.{{0,400}}?\b(?i:(?:{_ANNOUNCED}) (?:\w++ ){{0,2}}(?:{_PASSAGES})|(?:{_PASSAGES}) below)\b).{{0,100}}?:$"
)
_RULING = r"""(?:\n\s*+(?:[-=_*"']{3,}+|```\w*+|<context>)$)?"""
# The defaults' hits keep their own boundaries under the same label.
NO_DEFAULT_HITS = r"(?!\s*+(?:<context>\s*+)?<(?:hit|source|file|contextItem|documents|Cites)[ >])"
_OPEN = rf"(?:{_label(f'(?:{_KIND})?(?:{_PASSAGES})(?: information)?')}|{_SENTENCE}){NO_DEFAULT_HITS}{_RULING}"

_PASSAGE = "(?i:source|document|doc|passage|chunk|context|excerpt|snippet|result|reference)[ _]?#?"
# "[1]", "1.", "(1)", "[Source 1]", "Document 1:" and the like. A number alone, a time or a decimal is none.
_NUMBER = (
    rf"(?:[#*=-]{{1,12}}+ ?)?(?=[\[(]?{_PASSAGE}\d++ ?(?:[^\w\s]|$)|\[\d++\]|\(?\d++\)|\d++\.(?!\d))"
    rf"[\[(]?(?:{_PASSAGE})?(?P<id>\d{{1,4}}+)[\]).:]?:?"
)
# A passage may well begin in the middle of a list.
_NO_LIST_ITEM = r"(?!\s*+(?:[2-9]|\d\d++)[.)])"

_QUESTION = _label(
    "(?:(?:user|customer)(?:'s)? |current |my )?(?:question|query)|user request|q|pregunta|pergunta|frage|вопрос|问题"
)
_TELLS = (
    r"(?:Answer(?!\**:)|Based|Using|Use|Given|According|Please|Now|Only|If|Do not|Don't|Cite|Respond|Provide|Remember"
    r"|Always)\b"
)
_ASKS = rf"(?:{_QUESTION}|{_TELLS}(?>.{{0,150}}?\b(?:question|query)\b)[^:\n]{{0,60}}+:).*+"
# Where the question came first, or is in another message.
ASKS_OR_ENDS = rf"{_ASKS}|(?:Final |Helpful |Your )?{_label(ANSWER)}(?=[\s\S]{{0,200}}+\Z).*+"

_SECTIONS = (
    "instructions?|rules|guidelines|(?:answer|response|output) format|(?:chat|conversation) history"
    "|previous conversation|(?:requirements|task|conversation)(?=[*:])"
)
_OF_THE_TASK = (
    r"(?:context\b(?! of)|your answer\b"
    r"|(?:the|this|these|user's) (?:\w++ )?(?:question|query|answer|passages|sources)\b"
    r"|(?:the|documents|information|text) (?:above|provided)\b|(?:provided|retrieved) (?:documents|information)\b)"
)
INSTRUCTIONS = "|".join(
    (
        _label(_SECTIONS),
        rf"{_TELLS}(?>.{{0,200}}?\b{_OF_THE_TASK})",
        r"\n(?:Answer|Be|Keep|Reply|Respond|Write|Cite) .{0,300}+(?=\s*+\Z)",
    )
)


def _numbered_or_not(**keys: object) -> tuple[Rule, Rule]:
    keys |= {"inline": True, "instructions": INSTRUCTIONS, "occurrence": "longest"}
    return (
        Rule.model_validate(keys | {"open": _OPEN + _NO_LIST_ITEM, "start": _NUMBER}),
        Rule.model_validate(keys | {"open": _OPEN}),
    )


_QUESTION_FIRST = rf"{_QUESTION}|[^\r\n]++(?<=[?？])"
IN_USER_TEXT = (
    *_numbered_or_not(roles=["user"], after=_QUESTION_FIRST, close=ASKS_OR_ENDS, require_close=False),
    *_numbered_or_not(roles=["user"], close=_ASKS),
)
IN_SYSTEM_TEXT = _numbered_or_not(roles=["system"], close=ASKS_OR_ENDS, require_close=False)
