"""Every layout is found, and stays the same layout when it is trimmed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.layouts import PRESETS, finder_for, matching_presets
from tests.layouts.samples import BY_NAME, QUESTION, RULES, SAMPLES, passages_of, trimmed

PASSAGES = ["The lock opens at six.", "Boats wait\n\nbelow the weir.", "船闸六点开放。"]

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=repr)


def test_every_preset_has_a_sample():
    assert {sample.preset for sample in SAMPLES} == {None, *PRESETS}


@each_sample
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_passages_are_found(sample, newline):
    text = sample.render(PASSAGES, newline)
    spans = sample.find(text)
    expected = [passage.replace("\n", newline) for passage in PASSAGES]
    if sample.weak:
        expected = [text[text.index(expected[0]) : text.index(expected[-1]) + len(expected[-1])]]
    assert passages_of(text, spans) == expected
    assert {span.weak for span in spans} == {sample.weak}


@each_sample
def test_dropping_the_tail_leaves_what_the_application_would_have_sent(sample):
    text = sample.render(PASSAGES)
    spans = sample.find(text)
    left = trimmed(text, spans, [PASSAGES[0]] + [None] * (len(spans) - 1))
    assert left.split() == sample.render(PASSAGES[:1]).split()


@pytest.mark.parametrize("sample", [sample for sample in SAMPLES if sample.name != "FastGPT QA"], ids=repr)
def test_blank_passages_are_no_hits(sample):
    assert not sample.find(sample.render(["", " \n "]))


@each_sample
def test_a_stray_marker_does_not_end_a_passage_that_others_follow(sample):
    for stray in (*sample.strays, "```sh", "```", "----", "</file_content>", "[END CONTEXT 1]"):
        text = sample.render([PASSAGES[0], f"Before.\n{stray}\nAfter.", PASSAGES[2]])
        found = passages_of(text, sample.find(text))
        assert len(found) == (1 if sample.weak else 3)
        assert f"Before.\n{stray}\nAfter." in found[len(found) // 2]
        assert found[-1].endswith(PASSAGES[2])


@each_sample
def test_a_preset_is_needed_and_suggested(sample):
    texts = [("Hello.", "user"), (sample.render(PASSAGES), sample.place)]
    suggested = matching_presets(texts)
    if sample.preset is None:
        assert suggested == []
    else:
        assert not finder_for(()).find(*texts[1])
        # Spring AI's RAG module and LlamaIndex have the same markers.
        assert suggested[0] == ("llamaindex" if sample.name == "Spring AI RAG" else sample.preset)


@pytest.mark.parametrize("sample", [sample for sample in SAMPLES if sample.preset is None], ids=repr)
def test_presets_leave_the_default_layouts_as_they_are(sample):
    text = sample.render(PASSAGES)
    assert finder_for(tuple(PRESETS)).find(text, sample.place) == sample.find(text)


@pytest.mark.parametrize(
    ("name", "id", "score"),
    [
        ("Open WebUI", "2", None),
        ("AnythingLLM", "2", None),
        ("LibreChat file search", "a.pdf", 0.5),
        ("FastGPT", "2", None),
        ("Semantic Kernel", "2.md", None),
        ("documents", "2", None),
        ("RAGFlow", "2", None),
        ("LangChain with sources", "2.md", None),
        ("LlamaIndex citations", "2", None),
        ("Haystack numbered", "2", None),
        ("Continue", "src/m2.py (1-20)", None),
        ("Cline", "src/m2.py", None),
    ],
)
def test_ids_and_scores(name, id, score):
    sample = BY_NAME[name]
    second = sample.find(sample.render(PASSAGES, "\r\n"))[1]
    assert (second.id, second.score) == (id, score)


@st.composite
def trims(draw, sample):
    line = st.sampled_from(["Boats wait.", "船闸。", "a < b", '"so"', "- item", "\nA paragraph.", *sample.strays])
    if sample.name != "Continue":
        line |= st.just("```sh")
    passage = st.lists(line, max_size=3).map(lambda lines: "\n".join(["First.", *(f"{x}\nMore." for x in lines)]))
    text = sample.render(draw(st.lists(passage, min_size=1, max_size=4)), draw(st.sampled_from(["\n", "\r\n"])))
    spans = sample.find(text)
    fates = []
    for whole in passages_of(text, spans):
        cut = whole[: draw(st.integers(1, len(whole)))] + "..."
        fates.append(draw(st.sampled_from([whole, cut, None])))
    return trimmed(text, spans, fates), [fate for fate in fates if fate]


@each_sample
@settings(derandomize=True, deadline=None, max_examples=30)
@given(data=st.data())
def test_after_a_trim_exactly_the_survivors_are_found(sample, data):
    text, survivors = data.draw(trims(sample))
    assert passages_of(text, sample.find(text)) == survivors
    for pinned in (RULES, QUESTION):
        assert text.count(pinned) == sample.render([]).count(pinned)
