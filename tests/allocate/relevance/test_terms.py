import pytest

from gateway.allocate.relevance.terms import Asked, matches, rarities, terms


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
    "question", ["青石馆的Wi-Fi在几楼？", "Où est l'Hôtel_2?", "古籍阅览室", "".join(map(chr, range(0x4E00, 0x4F00)))]
)
@pytest.mark.parametrize("text", ["青石馆的古籍阅览室在四楼，有ＷＩ-FI。一丁", "The hotel 2 is OU-shaped.", ""])
def test_looking_for_a_questions_terms_finds_those_that_the_text_has(question, text):
    assert Asked(question).found_in(text) == terms(text) & terms(question)
