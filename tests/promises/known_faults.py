"""The shapes that a property passes over until a fault is mended. test_known_faults.py has an example of each."""

import re

from tests.support.anatomy import OMITTED, records_in, texts_in

_LOOSE_BORDER = re.compile(r"</hit>[ /]|(</hit>|Notes:|===|End\.)\n[\s/]|\n\n(===|End)|【已知")


def marks_on_notes_left_out(case):
    """A cache mark is reported as moved to a note that is then left out, and the mark with it."""
    notes = [path for repair in case.fitted.report.repairs if repair.name == "note_left_out" for path in repair.paths]
    return {("cache_mark_moved", f"{path}/cache_control") for path in notes}


def has_cut_its_own_note(case):
    """The note on dropped search results is cut as if it were data, and then gives a wrong number."""
    return any(
        records_in(old) and new == '["(1 more items omitted)"]'
        for key, content in case.sent.results.items()
        for new, old in zip(texts_in(content), texts_in(case.received.results[key]), strict=False)
    )


def has_shares_of_the_plan(case):
    """The shares are those planned, even where counting the trimmed request again gave others."""
    has_note = any(OMITTED in texts_in(message.raw.get("content")) for message in case.sent.history)
    is_repaired = any(repair.name in ("stand_ins_added", "note_left_out") for repair in case.fitted.report.repairs)
    received, sent = ([message.raw for message in each.messages] for each in (case.received, case.sent))
    changed = [texts_in(raw.get("content")) for raw in received if sent.count(raw) < received.count(raw)]
    return has_note or is_repaired or any(map(may_merge, changed)) or case.budget.get("tokenizer") == "estimate"


def may_merge(texts):
    """Whether tokens may span the border of a part or of a hit."""
    return len(texts) > 1 or any(map(_LOOSE_BORDER.search, texts))
