"""The sentences that the page and the terminal both show."""

from collections.abc import Iterator

from msgspec import Struct

from gateway.explaining.remedies import WINDOW, Remedies
from gateway.fitting.trial import Trial

_MODES = {
    "shadow": "`mode: shadow` forwards the original request; this is what `enforce` would do.",
    "off": "`mode: off` neither trims nor caps, so tokens are only counted.",
}
_REPAIRS = {
    "cache_mark_moved": "A cache breakpoint stood on a block that went, so it moved to one that stays.",
    "cache_mark_added": "A cache breakpoint was added after what the next trims will leave alone.",
    "answer_id_removed": "An answer lost its id, which is refused without the reasoning that went.",
    "system_message_moved": "A system message moved on to the next place where the provider takes one.",
    "expired_system_message_removed": "An expired system message went, as moving it could have shown it again.",
    "stand_ins_added": "Empty sources fill the gaps, so that citations keep their numbers.",
    "citations_switched_off": "Citations were switched off, as too many of their sources went.",
    "stale_citations_removed": "Earlier answers lost their citations of sources that went.",
    "note_left_out": "A result was cut without a note, which the provider refuses beside its blocks.",
    "media_reference_removed": "A function's response lost its references to media that went.",
    "cap_moved": "The reply cap moved to the field that `response_field` names.",
    "thinking_budget_lowered": "The thinking budget was lowered to stay under the reply cap.",
    "thinking_removed": "Thinking was switched off, as the reply cap holds no thinking budget.",
    "thinking_unbound": "The provider was told to drop the thinking that no longer matches the prompt.",
    "bound_thinking_removed": "Thinking went, as it is valid only after the very prompt that it was made from.",
}
_MOST_PLACES = 3


class Note(Struct, frozen=True, omit_defaults=True):
    topic: str
    text: str  # in which backticks set off what could be typed
    keys: dict[str, int | str | list[str]] = {}  # that would follow its advice
    quote: str | None = None


def notes(trial: Trial, remedies: Remedies) -> Iterator[Note]:
    report = trial.report
    if report.refusal:
        yield _on_refusal(trial, remedies)
    elif report.tokens.after > (report.tokens.limit or report.tokens.after):
        yield Note("media", "Only the guess at media of unknown size is over the limit, so the request is forwarded.")
    if remedies.cutting_admits:
        yield Note("remedy", "`long_question: cut` would shorten it to fit this budget.", {"long_question": "cut"})
    if presets := report.presets:
        chosen = [layout for layout in trial.budget.layouts if isinstance(layout, str)]
        text = f"No hits were recognised. The setting `layouts: [{presets[0]}]` would find some."
        yield Note("layout", text, {"layouts": [*chosen, presets[0]]})
    if trial.budget.mode in _MODES:
        yield Note("mode", _MODES[trial.budget.mode])
    if values := remedies.to_keep_all:
        aim = "To keep all that the model's window holds" if remedies.window_binds else "To keep everything"
        settings = ", ".join(f"`{key}: {value}`" for key, value in values.items())
        if values != {"input_max_tokens": remedies.to_admit}:
            yield Note("remedy", f"{aim}, set {settings}.", {**values})
    elif remedies.window_binds and not report.refusal:
        yield Note("window", f"What binds is `{WINDOW}`, the model's own window, so no larger budget would help.")
    for repair in report.repairs:
        more = len(repair.paths) - _MOST_PLACES
        places = ", ".join(repair.paths[:_MOST_PLACES]) + f" and {more:,} more" * (more > 0)
        yield Note("repair", f"Repair `{repair.name}` at {places}. {_REPAIRS.get(repair.name, '')}".rstrip())


def _on_refusal(trial: Trial, remedies: Remedies) -> Note:
    report, tokens = trial.report, trial.report.tokens
    key = report.budget.limits.prompt_key
    text = f"{tokens.after:,} tokens cannot be cut, and `{key}` leaves {max(tokens.limit or 0, 0):,} for the prompt."
    if remedies.to_admit:
        text += f" `input_max_tokens: {remedies.to_admit}` would admit this request."
        return Note("refusal", text, {"input_max_tokens": remedies.to_admit}, report.refusal)
    if remedies.window_binds:
        text += f" No budget would admit it, as it is over `{WINDOW}`, the model's own window."
    return Note("refusal", text, quote=report.refusal)
