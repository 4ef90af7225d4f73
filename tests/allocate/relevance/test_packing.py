import json
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gateway
from gateway.tokens.counter import counter_for
from tests.layouts.samples import SAMPLES

ANSWER = "The walrus sleeps under the north pier."
QUESTION = "Where does the walrus sleep?"


def filler(name, length=12):
    return " ".join(f"Crate {name}{number} holds rope and tar for spring." for number in range(length))


def request(passages, question=QUESTION):
    hits = "\n".join(f'<hit id="{number}">{text}</hit>' for number, text in enumerate(passages))
    return {"model": "gpt-4o", "messages": [{"role": "system", "content": hits}, {"role": "user", "content": question}]}


def fit(body, room, selection="relevance", **keys):
    return gateway.fit(body, gateway.Budget(context_selection=selection, context_max_tokens=room, **keys))


def context(fitted):
    return fitted.request["messages"][0]["content"]


def fates(fitted):
    return {item.id: (item.action, item.reason) for item in fitted.report.items if item.kind == "hit"}


def test_the_answer_is_taken_from_the_middle_of_a_low_hit():
    body = request([filler("a"), filler("b"), f"{filler('c')} {ANSWER} {filler('d')}"])
    assert ANSWER not in context(fit(body, 100, "rank"))
    assert re.search(f'<hit id="2">.*….*{ANSWER}.*…</hit>', context(fit(body, 100)))


@pytest.mark.parametrize(
    ("question", "answer", "other"),
    [
        ("海象在哪里睡觉？", "海象在北码头下面睡觉。", "第{}号箱子装着绳索和焦油。"),
        ("セイウチはどこで寝ますか？", "セイウチは北の桟橋の下で寝ます。", "{}番の箱には縄が入っている。"),
        ("바다코끼리는 어디서 자나요?", "바다코끼리가 북쪽 부두 밑에서 잔다. ", "{}번 상자에는 밧줄이 들어 있다. "),
        ("วอลรัสนอนที่ไหน", "วอลรัสนอนใต้ท่าเรือ\n", "กล่องใบ {} มีเชือกเก็บไว้\n"),
        ("Где ночуют моржи?", "Моржи ночуют под северным причалом. ", "Ящик номер {} хранит канаты. "),
        ("أين ينام الفظ؟", "ينام الفظ تحت الرصيف الشمالي. ", "في الصندوق {} حبال وقطران. "),
        ("वालरस कहाँ सोता है?", "वालरस उत्तरी घाट के नीचे सोता है। ", "डिब्बे {} में रस्सी रखी है। "),
    ],
)
def test_other_scripts(question, answer, other):
    others = ["".join(other.format(start + number) for number in range(15)) for start in (100, 200, 300)]
    assert answer.strip() in context(fit(request([others[0], others[1] + answer + others[2]], question), 80))


def test_a_second_hop_follows_a_name():
    passages = [f"Harbour log. {filler(name)}" for name in "abcdefg"]
    passages[0] = f"The walrus belongs to Ingrid Solheim. {filler('h', 2)}"
    passages[6] = f"Ingrid Solheim grew up in Narvik. {filler('i')}"
    assert "Narvik" in context(fit(request(passages, "What is the home town of the walrus's owner?"), 85))


def test_a_question_for_a_number_prefers_sentences_with_one():
    vague = " ".join(f"The walrus arrived {how} that winter." for how in ["hungry", "tired", "alone", "wet", "cross"])
    body = request([f"{vague} {vague} The walrus arrived in 1987."], "When did the walrus arrive?")
    assert "1987" in context(fit(body, 40))


def test_a_sentence_that_hits_repeat_is_sent_once():
    assert context(fit(request([f"{ANSWER} {filler(name)}" for name in "abc"]), 150)).count(ANSWER) == 1


def test_the_chunk_limit_keeps_the_hits_that_match_whole():
    fitted = fit(request([filler("a"), filler("b"), f"{ANSWER} {filler('c')}"]), None, context_max_chunks=2)
    assert fates(fitted) == {"0": ("kept", None), "1": ("dropped", "context_max_chunks"), "2": ("kept", None)}


@pytest.mark.parametrize(("room", "chunks"), [(0, None), (5, None), (500, 0)])
def test_no_room_keeps_nothing(room, chunks):
    assert fates(fit(request([ANSWER]), room, context_max_chunks=chunks))["0"][0] == "dropped"


@pytest.mark.parametrize("question", ["Why?", "Tell me about penguins."])
def test_rank_decides_when_nothing_matches(question):
    body = request([filler("a"), filler("b")], question)
    assert fit(body, 200).request == fit(body, 200, "rank").request


def test_code_keeps_its_lines_and_its_fence():
    lines = [f"    crate_{number} = load(rope, tar)" for number in range(40)]
    lines[20] = "    walrus.sleep(under=pier)"
    kept = context(fit(request(["\n".join(["Stores:", "```python", *lines, "```", "End."])]), 60)).splitlines()
    assert kept.index("```python") < kept.index(lines[20]) < kept.index("```")
    assert set(kept[1:-1]) <= {*lines, "```python", "```", "…"}


def test_a_quoted_tag_never_comes_to_start_a_line():
    passage = f'{filler("a", 1)}\n{filler("b")} <hit id="x">{ANSWER} {filler("c")}'
    kept = context(fit(request([passage]), 45))
    assert ANSWER in kept
    assert "\n<hit" not in kept


def test_a_passage_with_no_full_stop_is_packed_too():
    assert "walrus" in context(fit(request(["rope and tar " * 20_000 + "walrus " + "rope and tar " * 20_000]), 200))


def test_hits_in_a_tool_result_are_packed_and_stay_json():
    records = [{"page_content": text} for text in (filler("a"), f'{filler("b")} {ANSWER} "Shh."\n{filler("c")}')]
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": json.dumps(records)},
    ]
    result = fit({"model": "gpt-4o", "messages": messages}, 120).request["messages"][-1]["content"]
    assert ANSWER in json.loads(result)[-1]["page_content"]


@pytest.mark.parametrize("sample", SAMPLES, ids=repr)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_layout_can_still_be_read(sample, newline):
    text = sample.render([f"{filler('a')}\n{filler('b')}", f"{filler('c')}\n{ANSWER} {filler('d')}"], newline)
    role = "system" if sample.place == "system" else "user"
    body = {"model": "gpt-4o", "messages": [{"role": role, "content": text}, {"role": "user", "content": QUESTION}]}
    if sample.place == "tool":
        call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
        result = {"role": "tool", "tool_call_id": "1", "content": text}
        body["messages"] = [body["messages"][1], {"role": "assistant", "tool_calls": [call]}, result]
    once = fit(body, 250, layouts=sample.layouts).request
    kept = next(message["content"] for message in once["messages"] if "Crate" in message.get("content", ""))
    assert ANSWER in kept
    assert len(sample.find(kept)) == len(sample.find(text))
    assert fit(once, 250, layouts=sample.layouts).request == once


PIECES = [
    ANSWER + " ",
    "Walrus! ",
    "rope ",
    "海象。",
    "\n",
    "\n\n",
    "    x = 1\n",
    "🦭",
    "\ud83d",
    filler("a", 3) + " ",
]
passages = st.lists(st.sampled_from(PIECES), max_size=20).map(lambda pieces: "Log " + "".join(pieces))


@settings(deadline=None)
@given(
    st.lists(passages, min_size=1, max_size=8),
    st.integers(0, 400),
    st.none() | st.integers(0, 4),
    st.sampled_from(["o200k_base", "estimate"]),
)
def test_packed_hits_fit_and_stay_as_they_are(texts, room, chunks, tokenizer):
    keys = {"context_max_chunks": chunks, "tokenizer": tokenizer}
    once = fit(request(texts), room, **keys)
    kept = re.findall(r'(<hit id="(\d)">(.*?)</hit>)', context(once), re.S)
    assert sum(counter_for(tokenizer, 2).count(hit) for hit, _, _ in kept) <= room
    assert chunks is None or len(kept) <= chunks
    for _, number, text in kept:
        original = texts[int(number)]
        assert text == original or "…" in text or text.endswith("...")
        assert all(run.strip() in original for run in re.split(r"…|\.\.\.$", text))
    assert fit(once.request, room, **keys).request == once.request


def test_every_process_packs_alike():
    words = [f"{letter}ord" for letter in "abcdefghijk"]
    texts = [". ".join(" ".join(words[start::step]).title() for start in range(5)) for step in range(1, 9)]
    body = request(texts, " ".join(words))
    script = (
        "import gateway, json, sys; budget = gateway.Budget(context_selection='relevance', context_max_tokens=120);"
        "print(json.dumps(gateway.fit(json.load(sys.stdin), budget).request))"
    )
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        output = subprocess.check_output(
            [sys.executable, "-c", script], input=json.dumps(body).encode(), env=environment
        )
        assert json.loads(output) == fit(body, 120).request
