"""Text that is not a retrieved passage is never part of a hit."""

import pytest

from gateway.layouts import Rule, finder_for
from tests.layouts.samples import BY_NAME, D21, QUESTION, SAMPLES, passages_of, trimmed


def found(text, *layouts, place="user"):
    return passages_of(text, finder_for(layouts).find(text, place))


@pytest.mark.parametrize(
    ("text", "passages"),
    [
        ("Write <hit>a</hit> like this.", []),
        ("<hit>a\n<hit>b\nWhy?", []),
        ("<hit>a\nWhy?\n<hit>b</hit>", ["b"]),
        ("<hit>a\nWhat does </hit> mean?", []),
        ("<hit>a\nWhat does `</hit>` mean?", []),
        ("<hit>a</hit>\n<hit>b\n\nWhat does <hit>x</hit> mean?", ["a"]),
        ("<hit>a\n\nIs this right: <hit>x</hit>", []),
        ("<hit>a</hit> Compare with <hit>x</hit>\n<hit>b</hit>", ["a", "b"]),
        ("<hit>a <hit>x</hit> b</hit>\nWhy?", ["a <hit>x</hit> b"]),
        ("<hit>a</hit>\nWhat does </hit> mean?", ["a"]),
        ("<hit>a</hit> Explain </hit>", ["a"]),
        ("<hit>a</hit>\nHits end with </hit>\n<hit>b</hit>", ["a", "b"]),
        ("<hit>a </hit> b</hit>\n<hit>c</hit>", ["a </hit> b", "c"]),
        ("<hit>a\nuse </hit> here\nb</hit>\nWhy?", ["a\nuse </hit> here\nb"]),
        ('<hit>a\n"b"</hit> Why?', ['a\n"b"']),
        ("<hit>a</hit><hit>b</hit>\nWhy?", []),
        ("<hit>a</hit>```\n<hit>b</hit>", ["b"]),
        ('<hit id="a"/>\nWhy?</hit>', []),
        ("<hits>a</hit>", []),
        ("<hit>a</hit>\n```\n<hit>b</hit>\n```\n<hit>c</hit>", ["a", "c"]),
        ("```inline``` code\n<hit>a</hit>", ["a"]),
        ("```\n~~~\n<hit>a</hit>", []),
    ],
)
def test_the_own_layout(text, passages):
    assert found(text) == passages


@pytest.mark.parametrize(
    ("attributes", "id", "score"),
    [
        ("", None, None),
        (' score="-1e2" source="a > b.pdf" id="x"', "x", -100),
        (" id='x' score=0.5", "x", 0.5),
        (' data-id="x" source=" score=3"', None, None),
        *((f' id="" score="{score}"', None, None) for score in ("nan", "inf", "1e999", "high", "")),
    ],
)
def test_attributes(attributes, id, score):
    [span] = finder_for(()).find(f"<hit{attributes}>a</hit>", "system")
    assert (span.id, span.score) == (id, score)


def test_a_dropped_hit_takes_its_line_and_nothing_more():
    text = "Rules.\r\n  <hit>a</hit> \r\n\r\n<hit>b</hit>\r\n\r\nWhy?"
    assert trimmed(text, finder_for(()).find(text, "user"), [None, None]) == "Rules.\r\n\r\nWhy?"


@pytest.mark.parametrize("sample", SAMPLES, ids=repr)
@pytest.mark.parametrize(("opener", "closer"), [("````md\n```", "```\n````"), ("  ~~~~", "~~~~~"), ("````", "")])
def test_nothing_in_a_code_fence_is_a_hit(sample, opener, closer):
    assert not sample.find(f"What is this?\n{opener}\n{sample.render(['One.', 'Two.'])}\n{closer}")


@pytest.mark.parametrize("sample", SAMPLES, ids=repr)
def test_a_truncated_paste_does_not_swallow_the_question(sample):
    if sample.place == "user":
        text = sample.render(["One.", "Two."]).partition("Two.")[0] + "Tw\n\nWhat is this?"
        # Only passages that follow the question need no closing line.
        assert set(passages_of(text, sample.find(text))) <= {"One.\n\nTw" if "hub" in sample.name else "One."}


@pytest.mark.parametrize("sample", [sample for sample in SAMPLES if QUESTION in sample.render([])], ids=repr)
def test_a_question_may_repeat_the_markers(sample):
    closers = [line for line in (sample.item.partition("PASSAGE")[2] + sample.after).splitlines() if line.strip()]
    for closer in closers:
        for question in (f"Why {closer} here?", f"Why this?\n{closer}\nTell me.", f"Why this?\n~~~\n{closer}\n~~~"):
            text = sample.render(["One.", "Two."]).replace(QUESTION, question, 1)
            spans = sample.find(text)
            assert question in trimmed(text, spans, [None] * len(spans))
            assert "One." in passages_of(text, spans)[0]


@pytest.mark.parametrize(
    ("text", "layouts"),
    [
        ('<source id="1">a</source>\n<source id="2">b</source>', ()),
        ("<sources>\n  <source>src/main</source>\n</sources>", ()),
        ('See <context>\n<source id="1">a</source>\n</context>', ()),
        ('<context>\n<source id="1">a</source>\nWhy?', ()),
        ('<context>\n<source id="1">a</source>\nLike so?\n```\n</context>\n```', ()),
        ('<context>\n<source id="1">a\n</context>\nWhere is</source>?\n</context>', ()),
        ('<context>\n<source id="1">a\n</context>\nFix <source id="2">x</source>\n</context>', ()),
        ("<context>\n<source>A policy.</source>\n</context>", ()),
        ("<context>\nA policy.\n</context>", ()),
        ("Use <context></context>.\nA policy.\nClose with </context>", ("dify",)),
        (f"Fix this:\n{D21}\nMy essay.\n{D21}\nThanks.", ("llamaindex", "springai")),
        ("Costs\n------\nMy notes.\n\nPeople\n------\nMore.\n\nQuestion: Is it right?", ("llamaindex",)),
        (f"Fix this:\n{'-' * 16}\nMy essay.", ("langchain",)),
        ("```python\nmine()\n```", ("continue",)),
    ],
)
def test_look_alikes(text, layouts):
    assert found(text, *layouts) == []


@pytest.mark.parametrize(
    ("layout", "text"),
    [
        ("chatchat", "【已知信息】a\n【问题】请解答：\n【问题】一加一"),
        ("haystack", "Documents:\na\nQuestion: Grade this.\nQuestion: One and one?\nAnswer:"),
        ("dify", "<context>\na\n</context>\nWhy does it stop at\n</context>\nhere?"),
        ("fastgpt", "<Data>\na\n</Data>\nWhy does it stop at\n</Data>\nhere?"),
        (Rule(open="Notes:", start="<p>", end="</p>"), "Notes:\n<p>a</p>\nWhy does it stop at</p>"),
    ],
)
def test_where_nothing_shows_that_the_question_has_begun_the_first_closer_counts(layout, text):
    assert found(text, layout) == ["a"]


def test_instructions_that_end_like_a_hit_stay():
    assert found("## Additional Context\nUse it.\nContents: a\n----\nBe brief.\n----\n", place="system") == ["a"]


def test_a_question_before_the_hits_may_hold_their_delimiter():
    sample = BY_NAME["Spring AI advisor"]
    text = sample.render(["Question: Why?"]).replace(QUESTION, f"Fix this:\n{D21}\nMy essay.")
    assert found(text, "springai") == ["Question: Why?"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("order", ["{policy}{hits}", "{hits}{policy}", "{hits}{policy}{policy}"])
def test_an_operators_context_block_stays_on_either_side_of_difys(order, newline):
    hits = "Use what is in <context></context> tags.\n\n<context>\na\n</context>\n\nWhen answer to user:\n- Cite.\n"
    text = order.format(hits=hits, policy="<context>\nA policy.\n</context>\n")
    assert found(text.replace("\n", newline), "dify", place="system") == ["a"]


def test_text_between_wrapped_hits_stays():
    text = '<context>\n<source id="1">a</source>\nBe brief.\n<source id="2">b\n<source id="3">c</source>\n</context>'
    assert found(text) == ["a", "c"]


def test_a_question_between_code_hits_stays():
    assert found("```a.py\na\n```\nWhy?\n```\nmine\n```\n```b.py\nb\n```", "continue") == ["a", "b"]


def test_an_unclosed_wrapper_does_not_reach_into_the_next():
    assert found("<context>\nA policy.\n<context>\na\n</context>", "dify", place="system") == ["a"]


def test_examples_are_no_hits_even_when_the_real_block_is_hidden():
    sample = BY_NAME["LangChain with sources"]
    assert not sample.find(sample.render(["One."]).replace(QUESTION, "Why?\n```"))


def test_each_librechat_file_has_its_hits():
    file = (
        "<file>\n<filename>a</filename>\n<context>\n<contextItem>\n<![CDATA[a]]>\n</contextItem>\n</context>\n</file>\n"
    )
    assert found(f"<context>\n{file * 3}</context>", place="system") == ["a"] * 3


def test_a_fastgpt_chunk_without_an_answer_is_a_hit():
    [passage] = found("<QA>\n<Question>\nA chunk.\n</Question>\n<Answer>\n\n</Answer>\n</QA>", "fastgpt")
    assert passage.startswith("A chunk.")
