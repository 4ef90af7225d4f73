"""What a trim must put right in a Responses request."""

from collections.abc import Sequence

from gateway.apis.base.edits import Edit, Remove, RepairEdits
from gateway.apis.base.reader import SPEAKERS
from gateway.prompt.turns import ANSWER
from gateway.wire import Json, text_or_none


def remove_answer_ids(body: Json, edits: Sequence[Edit], room: int) -> RepairEdits:
    """An answer that is sent with its id is refused without the reasoning item before it."""
    items, gone = body["input"], {edit.path for edit in edits if type(edit) is Remove}
    removals = [
        Remove(("input", index, "id"))
        for index in range(1, len(items))
        if items[index - 1].get("type") == "reasoning"
        and ("input", index - 1) in gone
        and ("input", index) not in gone
        and "id" in items[index]
        and SPEAKERS.get(text_or_none(items[index].get("role")) or "") == (ANSWER, None)
    ]
    return {"answer_id_removed": removals}
