"""The shapes that a shortened text or JSON value may have."""

import json
import re

from tests.support.anatomy import parsed, records_in

_NOTE = re.compile(r"(?P<beginning>.*)\.\.\. \((?P<count>\d+) more (?P<things>tokens|characters) omitted\)", re.DOTALL)


def is_beginning(new, old):
    return new.endswith("...") and old.startswith(new[:-3])


def is_excerpt(new, old):
    """Stretches of `old`, in its order, with a mark wherever something was left out and nowhere else."""
    first, *stretches = re.split(r"…(?:[ \n]|\Z)", new)
    if not stretches or not old.startswith(first):
        return False
    *middle, last = stretches
    position = len(first)
    for stretch in middle:
        if (found := old.find(stretch, position + 1)) < 0:
            return False
        position = found + len(stretch)
    return old.endswith(last) and len(old) - len(last) > position


def is_passage_of(new, old, excerpts):
    return new == old or is_beginning(new, old) or (excerpts and is_excerpt(new, old))


def is_cut_result(new, old, excerpts):
    """Plain text keeps its beginning, search results a choice of their records, and other JSON its outline."""
    if records_in(old):
        return _is_choice_of_records(parsed(new), parsed(old), excerpts)
    if parsed(old) != old:
        return parsed(new) != new and _is_pruned(parsed(new), parsed(old))
    note = _NOTE.fullmatch(new)
    return bool(note) and note["things"] == "tokens" and old.startswith(note["beginning"])


def _is_choice_of_records(new, old, excerpts):
    if not isinstance(new, list):
        return False
    kept = {record["id"]: record for record in new if isinstance(record, dict)}
    expected = [record | {"text": kept[record["id"]]["text"]} for record in old if record["id"] in kept]
    if gone := len(old) - len(expected):
        expected.append(f"({gone} more results omitted)")
    return json.dumps(new) == json.dumps(expected) and all(
        is_passage_of(kept[record["id"]]["text"], record["text"], excerpts) for record in old if record["id"] in kept
    )


def _is_pruned(new, old):
    """Each note must give the true number of what it stands for."""
    if type(new) is not type(old) or new == old:
        return type(new) is type(old)
    if isinstance(old, str):
        note = _NOTE.fullmatch(new)
        return bool(note) and old[: -int(note["count"])] == note["beginning"]
    if isinstance(old, list):
        kept = new[:-1] if new[-1:] == [f"({len(old) - len(new) + 1} more items omitted)"] else new
        return (kept is not new or len(new) == len(old)) and all(map(_is_pruned, kept, old))
    if isinstance(old, dict):
        kept = {key: value for key, value in new.items() if key != "..."}
        note = f"({len(old) - len(kept)} more keys omitted)" if len(kept) != len(old) else None
        is_start = list(kept) == list(old)[: len(kept)]
        return new.get("...") == note and is_start and all(_is_pruned(kept[key], old[key]) for key in kept)
    return False
