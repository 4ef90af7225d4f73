import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.allocate.relevance.sentences import LONGEST, excerpt, fences, sentences


@pytest.mark.parametrize(
    "parts",
    [
        ["It rains. ", "Does it? ", '"Yes!" ', "So stay."],
        ["Dr. Lind met J. Okoro at 3.30 p.m. on the pier. ", "They left."],
        ["下雨了。", "他说：“真的吗？”", "对！"],
        ["बारिश है। ", "घर चलो।"],
        ["هل تمطر؟ ", "نعم."],
        ["1. Open it.\n", "2. Shut it.\r\n\r\n", "Done."],
        ["\n\nif (wet) {\n", "    coat = cold ? Parka : Cape;\n", "}"],
        [],
    ],
)
def test_sentences_end_at_stops_and_lines(parts):
    assert sentences("".join(parts)) == parts


@given(st.lists(st.sampled_from(["A", "b", ". ", "。", "\n", " ", '"', "कि" * 150, "word " * 50, "\ud83d"])))
def test_sentences_are_short_and_add_up_to_the_passage(pieces):
    parts = sentences("".join(pieces))
    assert "".join(parts) == "".join(pieces)
    assert all(0 < len(part) <= LONGEST and not part.startswith("ि") for part in parts)


@pytest.mark.parametrize(
    ("chosen", "text"),
    [
        ([0, 1, 2, 3], "One. Two.\nThree. Four."),
        ([0, 2], "One. …\nThree. …"),
        ([1, 3], "… Two.\n… Four."),
        ([3, 2], "…\nThree. Four."),
    ],
)
def test_an_excerpt_marks_its_gaps_and_keeps_its_lines(chosen, text):
    assert excerpt(sentences("One. Two.\nThree. Four."), chosen) == text


def test_a_fence_is_closed_only_by_one_as_long():
    parts = sentences("```inline```\n````md\n```\ntext\n````\nAfter.")
    assert fences(parts) == {position: [1, 4] for position in (1, 2, 3, 4)}
