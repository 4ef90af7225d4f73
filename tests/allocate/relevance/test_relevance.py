import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.allocate.relevance.sentences import LONGEST, excerpt, fences, sentences
from gateway.allocate.relevance.terms import matches, rarities, terms


@pytest.mark.parametrize(
    ("asked", "written"),
    [
        ("Lighthouses", "the lighthouse's"),
        ("cafe", "Café"),
        ("retry", "max_retry_count"),
        ("ＧＰＵ", "这块GPU很快"),
        ("灯塔", "那座灯塔很高"),
        ("フェリー", "このフェリーは速い"),
        ("등대", "등대는"),
        ("ประภาคาร", "ที่นี่มีประภาคารเก่า"),
        ("библиотека", "Библиотеки"),
        ("منارة", "المَنَارَة"),
        ("किताब", "यह किताबें हैं"),
    ],
)
def test_a_word_is_found_in_its_other_forms(asked, written):
    assert terms(asked)
    assert terms(asked) <= terms(written)


def test_vowel_signs_do_not_break_a_word():
    assert terms("पानी।") == {"पानी"}


def test_question_words_are_no_terms():
    assert not terms("What is it, and who did that?")


def test_a_rare_term_outweighs_two_common_ones():
    texts = [{"ferry", "pier"}] * 5 + [{"walrus"}, set()]
    *common, rare, none = matches(texts, rarities(texts))
    assert none == 0 < max(common) < rare == 1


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
