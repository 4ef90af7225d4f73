import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.explaining.marks import marked

SCRAPS = st.lists(st.sampled_from(["one ", "two\n", "...", "… ", "(omitted)", "},", "é", " ... ", "x"])).map("".join)


def drawn(old, new):
    return "".join({"kept": "{}", "lost": "[-{}]", "added": "[+{}]"}[s.mark].format(s.text) for s in marked(old, new))


@given(SCRAPS, SCRAPS)
def test_the_stretches_spell_both_texts(old, new):
    stretches = marked(old, new)
    assert "".join(each.text for each in stretches if each.mark != "added") == old
    assert "".join(each.text for each in stretches if each.mark != "lost") == new


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("The harbour wall.", "The harb...", "The harb[-our wall.][+...]"),
        ("Wait... for the boat", "Wait... for...", "Wait... for[- the boat][+...]"),
        ("same\nsame\nsame\n", "same ... same\n", "same[-\nsame\n][+ ... ]same\n"),
        ("(result of the run)", "(result omitted)", "[-(result of the run)][+(result omitted)]"),
        ("One. Two. Three. Four.", "… Two. … Four.", "[-One. ][+… ]Two. [-Three. ][+… ]Four."),
        (
            "id a1\nid a2\nid a3\nid a4",
            "(result omitted, but for these lines)\nid a2\nid a4",
            "[-id a1\n][+(result omitted, but for these lines)\n]id a2\n[-id a3\n]id a4",
        ),
        (
            json.dumps([{"n": 1}, {"n": 2}, {"n": 3}], indent=2),
            '[{"n":1},"(1 more items omitted)",{"n":3}]',
            '[{"n":1},[-{"n":2},][+"(1 more items omitted)",]{"n":3}]',
        ),
    ],
)
def test_only_the_gateways_notes_count_as_added(old, new, expected):
    assert drawn(old, new) == expected
