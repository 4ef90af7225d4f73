"""What is known of each family of models: how it bills, whether it reasons, and how long it may reply."""

import functools
import re
from typing import Literal

import msgspec
from msgspec.structs import replace


class Tiles(msgspec.Struct, frozen=True):
    """An image costs `base`, and `per_tile` for each square of 512 pixels."""

    base: int
    per_tile: int


class Patches(msgspec.Struct, frozen=True):
    """An image costs `per_patch` for each square of `side` pixels, and is shrunk until it has at most `most`."""

    per_patch: float
    most: int = 1536
    side: int = 32
    base: int = 2
    most_by_detail: tuple[tuple[str, int], ...] = ()


class Family(msgspec.Struct, frozen=True, cache_hash=True):
    name: str
    encoding: str = "o200k_base"
    billing: Literal["classic", "harmony", "bound"] = "bound"
    scale: float = 1.0
    priming: int = 0
    tools_constant: int = 0  # in Chat Completions
    unstored_call_saving: int = 0  # in Responses, on a call that is sent without its item's id
    # Allowances, in billed tokens, for text that the provider adds to the prompt.
    hidden: int = 0
    hidden_tools: int = 0
    hidden_forced_tool: int = 0  # when the model must call one
    hidden_schema: int = 0
    hidden_thinking: int = 0  # when the request turns it on
    hidden_citations: int = 0  # when any source may be cited
    hidden_call: int = 0  # for each call in the conversation
    signature_characters: float = 0  # of a thought signature for each billed token, where those are billed
    reasons: bool = False  # thinks unless told not to
    modern_cap: bool = False  # refuses `max_tokens`
    max_output: int | None = None
    binds_thinking: bool = False
    demands_reasoning: bool = False  # with tools, refuses an earlier answer that comes without its own
    anthropic: bool = False  # has Anthropic's own tools, and is not shown what its API defers, compacts or expires
    images: Tiles | Patches = Patches(1, most=1600, side=28)
    audio_per_second: int = 32
    page: int | None = None  # of a PDF, where only its picture is billed
    guesses_least: bool = False  # for media of unknown size; set only to see whether a request may fit at all


UNKNOWN = Family("unknown", scale=1.15, hidden=20, hidden_tools=150, hidden_call=25)

_GPT_4 = Family(
    "gpt-4",
    "cl100k_base",
    "classic",
    priming=3,
    tools_constant=-1,
    unstored_call_saving=3,
    images=Tiles(85, 170),
    audio_per_second=10,
)
_GPT_4O = replace(_GPT_4, name="gpt-4o", encoding="o200k_base", max_output=16_384)
_GPT_4_1 = replace(_GPT_4O, max_output=32_768)
_O = replace(
    _GPT_4O,
    name="o-series",
    priming=2,
    tools_constant=0,
    reasons=True,
    modern_cap=True,
    max_output=100_000,
    images=Tiles(75, 150),
)
_GPT_5 = replace(_O, name="gpt-5", billing="harmony", tools_constant=89, max_output=128_000, images=Tiles(70, 140))
_GPT_5_2 = replace(_GPT_5, images=Patches(1.2, most=4096))
_GPT_5_4 = replace(
    _GPT_5, unstored_call_saving=0, images=Patches(1.2, most=2500, most_by_detail=(("low", 4096), ("original", 10_000)))
)
_SHRUNK_ON_REQUEST = (("low", 256), ("high", 2500))
_GPT_5_5 = replace(_GPT_5_4, images=Patches(1.2, most=10_000, most_by_detail=_SHRUNK_ON_REQUEST))
_GPT_5_6 = replace(_GPT_5_4, images=Patches(1.2, most=30_000, most_by_detail=_SHRUNK_ON_REQUEST))
# In GPT-5.1, 5.2 and 5.4 the default effort is "none", except in these variants.
_PLAIN = r"\b(?!.*(codex|pro|think))"

_CLAUDE_4 = Family(
    "claude",
    scale=1.3,
    hidden_tools=350,
    hidden_forced_tool=110,
    hidden_schema=140,
    hidden_thinking=30,
    hidden_citations=560,
    hidden_call=50,
    anthropic=True,
)
_CLAUDE_4_5 = replace(_CLAUDE_4, hidden_tools=510)
# From 4.7 a new tokenizer spends about a third more, and images keep more of their size.
_CLAUDE_4_7 = replace(
    _CLAUDE_4_5, name="claude-4.7", scale=1.7, hidden_thinking=0, images=Patches(1, most=4784, side=28)
)
_CLAUDE_4_8 = replace(_CLAUDE_4_7, hidden_tools=380)
_CLAUDE_5 = replace(_CLAUDE_4_8, reasons=True)

_DEEPSEEK = replace(UNKNOWN, name="deepseek", hidden=0, hidden_tools=240, hidden_call=45, demands_reasoning=True)
_GEMINI = replace(UNKNOWN, name="gemini", hidden=0, hidden_tools=30)
_GEMINI_2_5 = replace(_GEMINI, reasons=True, max_output=65_535, images=Patches(0, base=258), page=258)
_GEMINI_3 = replace(_GEMINI_2_5, signature_characters=4.7, images=Patches(0, base=1120), page=560)
_GROK = replace(UNKNOWN, name="grok", hidden=190, hidden_tools=50, reasons=True)
_LLAMA = replace(UNKNOWN, name="llama", scale=1.06, hidden=30)
_MISTRAL = replace(UNKNOWN, name="mistral", scale=1.2, hidden=8, hidden_tools=20, hidden_call=15)
_QWEN = replace(UNKNOWN, name="qwen", hidden_tools=230)

# The first pattern that starts a word of the lower-cased name wins, so any vendor's prefix is passed over.
_FAMILIES = (
    (
        r"gpt-oss",
        Family("gpt-oss", scale=1.02, hidden=64, hidden_tools=10, hidden_schema=40, hidden_call=20, reasons=True),
    ),
    (r"gpt-4o-mini", replace(_GPT_4O, images=Tiles(2833, 5667))),
    (r"gpt-4o-2024-05-13", replace(_GPT_4O, max_output=4096)),
    (r"(chat)?gpt-4o|gpt-4\.5|gpt-audio", _GPT_4O),
    (r"gpt-4\.?1-mini", replace(_GPT_4_1, images=Patches(1.62, most=4096))),
    (r"gpt-4\.?1-nano", replace(_GPT_4_1, images=Patches(2.46))),
    (r"gpt-4\.?1\b", _GPT_4_1),
    (r"gpt-3\.?5|gpt-4-(turbo|vision|1106|0125)", replace(_GPT_4, max_output=4096)),
    (r"gpt-4\b", _GPT_4),
    (r"gpt-5-chat", replace(_GPT_5, reasons=False, max_output=16_384)),
    (r"gpt-[5-9][.\d]*-chat", replace(_GPT_5, max_output=16_384)),
    (r"gpt-5(\.1)?-(codex-)?mini", replace(_GPT_5, images=Patches(1.2))),
    (r"gpt-5-nano", replace(_GPT_5, images=Patches(1.5))),
    (rf"gpt-5\.1{_PLAIN}", replace(_GPT_5, reasons=False)),
    (rf"gpt-5\.2{_PLAIN}", replace(_GPT_5_2, reasons=False)),
    (rf"gpt-5\.4{_PLAIN}", replace(_GPT_5_4, reasons=False)),
    (r"gpt-5\.[23]\b", _GPT_5_2),
    (r"gpt-5\.4\b", _GPT_5_4),
    (r"gpt-5(\.1\b|(?![.\d]))", _GPT_5),
    (r"gpt-5\.5\b", _GPT_5_5),
    # Some of OpenAI's newest names have a word for a version.
    (r"gpt-([5-9]|[12]\d)\b|gpt-(daybreak|rosalind|[-a-z]+-latest)", _GPT_5_6),
    (r"o1-(mini|preview)", replace(_O, max_output=32_768)),
    (r"o4-mini|codex-mini", replace(_O, images=Patches(1.72))),
    (r"(?<![a-z0-9]-)o[134]\b|(openai|azure)-o[134]\b|computer-use-preview", _O),
    (r"claude-3[-.]5", replace(_CLAUDE_4, max_output=8192)),
    (r"claude-(3-[a-z]|v?2|instant)", replace(_CLAUDE_4, max_output=4096)),
    (r"claude-([a-z]+-)?(5[-.][1-9]|[6-9])\b", replace(_CLAUDE_5, binds_thinking=True)),
    (r"claude-([a-z]+-)?5\b|claude-(fable|mythos)", _CLAUDE_5),
    (r"claude-([a-z]+-)?4[-.][89]\b", _CLAUDE_4_8),
    (r"claude-([a-z]+-)?4[-.]7\b", _CLAUDE_4_7),
    (r"claude-(opus-4|4-opus)(?![-.][56]\b)", replace(_CLAUDE_4, max_output=32_000)),
    (r"claude-([a-z]+-)?(3|4(?![-.][56]\b))", replace(_CLAUDE_4, max_output=64_000)),
    (r"claude-([a-z]+-)?4[-.]5\b", replace(_CLAUDE_4_5, max_output=64_000)),
    (r"claude", _CLAUDE_4_5),
    (r"deepseek-(r1|v[4-9]|flash)", replace(_DEEPSEEK, reasons=True)),
    (r"deepseek", _DEEPSEEK),
    (r"gemini-([3-9]|(pro|flash|flash-lite)-latest)", _GEMINI_3),
    (r"gemini-2\.5", _GEMINI_2_5),
    (r"gemini-(1\.5|2\.0)", replace(_GEMINI, max_output=8192)),
    (r"gemini", _GEMINI),
    (r"grok-4(-0709|-latest)?$", replace(_GROK, hidden=690)),
    (r"grok-[-.\d]+-fast", replace(_GROK, hidden=10, hidden_tools=150)),
    (r"grok-(2|3(?!-mini))", replace(_GROK, hidden=20, reasons=False)),
    (r"grok", _GROK),
    (r"llama-?4", replace(_LLAMA, hidden_tools=660, hidden_call=40)),
    (r"llama-?v?3", _LLAMA),
    (r"magistral", replace(_MISTRAL, reasons=True)),
    (r"mixtral|mistral[-:]7b|(code)?llama-?2", replace(UNKNOWN, name="small-vocabulary", scale=1.45)),
    (r"(mi|mini|code|dev)stral|[pv][io]xtral", _MISTRAL),
    (r"qwen-?3(?!.*coder)|qwq", replace(_QWEN, reasons=True)),
    (r"qwen", _QWEN),
    (r"glm-?(4\.[5-9]|[5-9])", replace(UNKNOWN, name="glm", hidden=5, hidden_tools=110, reasons=True)),
    (r"minimax-m|kimi-k(2\.[5-9]|[3-9])", replace(UNKNOWN, hidden=40, reasons=True)),
    (
        r"gemma-?[4-9](?![\db])|nemotron-?[3-9](?![\db])|nemotron-nano|seed-oss|doubao-seed|mimo|step-?[3-9]|muse-spark"
        r"|exaone-deep|ernie-x|hunyuan-t|smollm3|deep-research|r1\b",
        replace(UNKNOWN, reasons=True),
    ),
)
_PATTERNS = tuple((re.compile(rf"(?<![a-z0-9])(?:{pattern})"), family) for pattern, family in _FAMILIES)
# A variant's name often says whether it reasons, and then outranks its family.
_VARIANTS = (
    (re.compile("non-?(reasoning|thinking)"), False),
    (re.compile("think|reason"), True),
    (re.compile("instruct"), False),
)
_LONGEST_NAME = 256


def family_of(model: str) -> Family:
    return _family_of(model[:_LONGEST_NAME].lower())


@functools.lru_cache(maxsize=1024)
def _family_of(name: str) -> Family:
    if name.startswith("ft:"):  # what follows the base model is the owner's choice
        name = name.split(":")[1]
    family = next((family for pattern, family in _PATTERNS if pattern.search(name)), UNKNOWN)
    reasons = next((reasons for pattern, reasons in _VARIANTS if pattern.search(name)), family.reasons)
    return family if reasons == family.reasons or family.billing != "bound" else replace(family, reasons=reasons)
