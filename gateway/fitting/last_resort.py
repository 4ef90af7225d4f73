"""What is tried when the pinned text does not fit, and which setting would have served a request that is refused."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gateway.allocate.pinned_text import PinnedText
from gateway.apis.base.api import Api
from gateway.apis.base.reader import Reading
from gateway.fitting.model_budget import ModelBudget
from gateway.fitting.trim import Trim, arranged, trim
from gateway.layouts import PRESETS, UNNAMED_PRESETS, Place, Rule, finder_for, presets_finding_more
from gateway.prompt.arrange import Prompt
from gateway.prompt.turns import PLACES

_MOST_LINES_FOR_A_HINT = 20_000  # the search reads them once for each preset
_RECUTS = 4  # tokens may merge where a cut text meets the next, so a cut can fall a few short


class Attempt(Struct, frozen=True):
    """One way of reading and trimming a request."""

    api: Api
    budget: ModelBudget
    reading: Reading
    prompt: Prompt
    trimmed: Trim
    least_tokens: int  # of the trimmed request, if its media of unknown size is the smallest

    @property
    def excess(self) -> int:
        return self.least_tokens - self.budget.limits.prompt

    def doubted_tokens(self, after_overflow: bool) -> int:
        """What a guess at the size of media must not take from the reply. An overflow shows that it was large."""
        believed = max(self.least_tokens, self.budget.limits.prompt) if after_overflow else self.least_tokens
        return max(self.trimmed.tokens - believed, 0)


def last_resort(api: Api, budget: ModelBudget, reading: Reading, prompt: Prompt, trimmed: Trim) -> Attempt:
    """An attempt that fits, or else the one given, which is over the limit."""
    first = _measured(api, budget, reading, prompt, trimmed)
    if first.excess <= 0:
        return first
    if budget.keys.long_question == "cut" and not reading.asks_for_summary:
        return _with_long_question_cut(first) or first
    # A client resends its summary, and its request for one, so a refusal of either would be for ever.
    return _cut(first, of_user=reading.asks_for_summary) or first


def serving_settings(refused: Attempt) -> Iterator[str]:
    """The settings, each of which alone would have served the request."""
    keys = refused.budget.keys
    texts = [(text, place) for text, place in _texts(refused) if text.count("\n") < _MOST_LINES_FOR_A_HINT]
    presets = presets_finding_more(texts, keys.layouts, PRESETS)
    if name := next((name for name in presets if _with_rules(refused, PRESETS[name]).excess <= 0), None):
        yield f"layouts: [{name}]"
    if keys.long_question != "cut" and (
        _can_cut(refused) or any(_can_cut(_with_rules(refused, UNNAMED_PRESETS[name])) for name in presets)
    ):
        yield "long_question: cut"
    if keys.keep_first_turn:
        budget = replace(refused.budget, keys=keys.model_copy(update={"keep_first_turn": False}))
        if _attempt(refused.api, budget, refused.reading).excess <= 0:
            yield "keep_first_turn: false"


def _with_long_question_cut(first: Attempt) -> Attempt | None:
    texts, layouts = _texts(first), first.budget.keys.layouts
    # A long question is no reason to look for hits in the system text, unless nothing else helps.
    longest = max(texts, key=lambda text: len(text[0]), default=None)
    at_fault = [text for text in texts if text[1] == "user" or text is longest]
    likely = presets_finding_more(at_fault, layouts, UNNAMED_PRESETS)
    attempts = []
    for name in likely:
        attempts.append(_with_rules(first, UNNAMED_PRESETS[name]))
        if attempts[-1].excess <= 0:
            return attempts[-1]
    for attempt in (*attempts, first):
        if cut := _cut(attempt, of_user=True):
            return cut
    others = [name for name in presets_finding_more(texts, layouts, UNNAMED_PRESETS) if name not in likely]
    return next(filter(None, (_cut(_with_rules(first, UNNAMED_PRESETS[name]), of_user=True) for name in others)), None)


def _can_cut(attempt: Attempt) -> bool:
    return PinnedText(attempt.prompt, attempt.budget.limits, of_user=True).most_saved >= attempt.excess


def _cut(uncut: Attempt, of_user: bool) -> Attempt | None:
    api, budget, reading, excess = uncut.api, uncut.budget, uncut.reading, uncut.excess
    if excess <= 0:
        return uncut
    text = PinnedText(uncut.prompt, budget.limits, of_user)
    for _ in range(_RECUTS if excess <= text.most_saved else 0):
        # What a summary must cover is not told by the words that ask for it.
        forms = text.cut(excess, uncut.trimmed.tokens - uncut.least_tokens, with_matches=not reading.asks_for_summary)
        prompt = arranged(reading, budget, forms)
        attempt = _measured(api, budget, reading, prompt, trim(reading, prompt, api, budget))
        if attempt.excess <= 0:
            return attempt
        excess = sum([form.part.tokens - form.tokens for _, form in forms]) + 2 * attempt.excess
    return None


def _texts(attempt: Attempt) -> list[tuple[str, Place]]:
    turns = [turn for turn in attempt.prompt.pinned_turns() if turn.role in PLACES]
    return [(prose.whole, PLACES[turn.role]) for turn in turns for prose in turn.prose]


def _with_rules(attempt: Attempt, rules: Sequence[Rule]) -> Attempt:
    budget = attempt.budget
    meter = replace(budget.meter, finder=finder_for((*budget.keys.layouts, *rules)))
    return _attempt(attempt.api, replace(budget, meter=meter), attempt.api.read(attempt.reading.body, meter))


def _attempt(api: Api, budget: ModelBudget, reading: Reading) -> Attempt:
    prompt = arranged(reading, budget)
    return _measured(api, budget, reading, prompt, trim(reading, prompt, api, budget))


def _measured(api: Api, budget: ModelBudget, reading: Reading, prompt: Prompt, trimmed: Trim) -> Attempt:
    least = trimmed.tokens
    if least > budget.limits.prompt and not reading.exact:
        meter = replace(budget.meter, family=replace(budget.meter.family, guesses_least=True))
        least = min(least, api.read(trimmed.draft.request, meter).tokens)
    return Attempt(api, budget, reading, prompt, trimmed, least)
