"""The shapes that a shortened text or JSON value may have."""

import json
import re

from tests.support.anatomy import parsed, records_in

LINES_NOTE = "(result omitted, but for these lines)"
_LONGEST_LINE = 200  # characters; a longer one may stay in pieces
_NOTE = r"\.\.\. \((\d+) more {} omitted\) \.\.\."


def is_beginning(new, old):
    return new.endswith("...") and old.startswith(new[:-3])


def ends_kept(new, old, mark=r" \.\.\. "):
    """The beginning and the end of `old` that stand on either side of the mark, or None."""
    for found in re.finditer(f"(?=({mark}))", new):
        head, tail = new[: found.start()], new[found.end(1) :]
        if old.startswith(head) and old[len(head) :].endswith(tail):
            return head, tail
    return None


def ends_of_result(new, old):
    return ends_kept(new, old, _NOTE.format("tokens"))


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
    """Plain text keeps both ends, search results a choice of their records, and other JSON its outline."""
    if records_in(old):
        return _is_choice_of_records(parsed(new), parsed(old), excerpts)
    if parsed(old) != old:
        return parsed(new) != new and _is_pruned(parsed(new), parsed(old))
    return bool(ends_of_result(new, old))


def is_choice_of_lines(new, texts):
    """Some lines of a result's texts, in their order, under a note. JSON stays JSON, with each line under its keys."""
    if len(texts) == 1 and parsed(texts[0]) != texts[0]:
        match parsed(new):
            case [*kept, note] | {"...": note, **kept}:
                return note == LINES_NOTE and _is_within(kept, parsed(texts[0]))
            case str(text) if text != new:
                return text.startswith(LINES_NOTE + "\n") and _is_within(text.partition("\n")[2], parsed(texts[0]))
        return False
    note, _, kept = new.partition("\n")
    return note == LINES_NOTE and bool(kept) and _is_within(kept, "\n".join(texts))


def _is_within(new, old):
    if type(new) is not type(old) or new == old:
        return type(new) is type(old)
    if isinstance(old, dict):
        in_order = list(new) == [key for key in old if key in new]
        return in_order and all(_is_within(member, old[key]) for key, member in new.items())
    if isinstance(old, list):
        rest = iter(old)
        return all(any(_is_within(element, each) for each in rest) for element in new)
    return isinstance(old, str) and _are_lines_of(new.split("\n"), old.split("\n"))


def _are_lines_of(kept, lines):
    for line in lines:
        if len(line) <= _LONGEST_LINE:
            kept = kept[kept[:1] == [line] :]
        else:
            while kept and kept[0] and kept[0] in line:
                line, kept = line.partition(kept[0])[2], kept[1:]
    return not kept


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
        ends = ends_kept(new, old, _NOTE.format("characters"))
        return bool(ends) and f"({len(old) - len(''.join(ends))} more characters omitted)" in new
    if isinstance(old, list):
        if (note := f"({len(old) - len(new) + 1} more items omitted)") not in new:
            return len(new) == len(old) and all(map(_is_pruned, new, old))
        kept = [element for element in new if element != note]
        return new.index(note) == len(new) // 2 and all(map(_is_pruned, kept, _at_both_ends(old, len(kept))))
    if isinstance(old, dict):
        kept = {key: value for key, value in new.items() if key != "..."}
        note = f"({len(old) - len(kept)} more keys omitted)" if len(kept) != len(old) else None
        are_ends = list(kept) == _at_both_ends(list(old), len(kept))
        return new.get("...") == note and are_ends and all(_is_pruned(kept[key], old[key]) for key in kept)
    return False


def _at_both_ends(elements, count):
    return elements[: count - count // 2] + elements[len(elements) - count // 2 :]
