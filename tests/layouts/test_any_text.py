"""Whatever the text, spans are sound. The large texts would take hours if finding were quadratic."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.layouts import PRESETS, finder_for
from tests.layouts.samples import SAMPLES

PLACES = ("system", "user", "tool")
LINES = sorted({line for sample in SAMPLES for line in sample.render(["a", "b"]).splitlines(keepends=True)})
PIECES = [*LINES, *(sample.before for sample in SAMPLES), "\n", "\r\n", " ", "```\n", "<hit>", "</hit>", "\ud800"]


def assert_sound(text, spans):
    position = 0
    for span in spans:
        assert position <= span.start <= span.text_start < span.text_end <= span.end <= len(text)
        assert text[span.text_start : span.text_end].strip()
        position = span.end


@st.composite
def soups(draw):
    lines = draw(st.sampled_from(SAMPLES)).render(["a", "b", "c"]).splitlines(keepends=True)
    for _ in range(draw(st.integers(0, 8))):
        at = draw(st.integers(0, len(lines)))
        lines[at : at + draw(st.integers(0, 1))] = draw(st.lists(st.sampled_from(PIECES + lines * 8), max_size=3))
    return "".join(lines)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(soups())
def test_marker_soup(text):
    for layouts in (tuple(PRESETS), *((name,) for name in PRESETS)):
        for place in PLACES:
            assert_sound(text, finder_for(layouts).find(text, place))


@pytest.mark.parametrize(
    ("before", "unit", "times", "hits"),
    [
        ("", '<hit id="a">text\n', 50_000, 0),
        ("", '<hit id="a\n', 50_000, 0),
        ("", "<hit>text</hit>\n", 20_000, 20_000),
        ("<hit>a", "</hit>", 50_000, 1),
        ("", '<context>\n<source id="1">a</source>\n', 20_000, 0),
        ("", "<context>\n", 50_000, 0),
        ("<hit>a", " <hit>b</hit>", 50_000, 0),
        ("", "<context></context>", 50_000, 0),
        ("", "Context:\n[CONTEXT 0]:\n", 20_000, 1),  # by `plain`
        ("<hit", " ", 1_000_000, 0),
        ("<context>", "\n", 300_000, 0),
    ],
)
def test_large_texts(before, unit, times, hits):
    assert len(finder_for(tuple(PRESETS)).find(before + unit * times, "system")) == hits


@pytest.mark.parametrize(
    ("before", "unit"),
    [
        ("", "Use the following context {}:\n[1] a\nQuestion: Why?\n"),
        ("", "Question: Why?\nAnswer: So.\nContext:\n"),
        ("Context:\n", "Question:\n```{}\n"),
        ("Context:\n[1] a\n", "[1] b\n[2] c\nQuestion: {}\n"),
    ],
)
def test_large_texts_of_ordinary_words(before, unit):
    text = before + "".join(map(unit.format, range(10_000)))
    assert_sound(text, finder_for(("plain", "langchain")).find(text, "user"))
