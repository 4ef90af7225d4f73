"""Strategies for text. Every piece starts with a label of its own, so a test can tell what became of it."""

import json
import random

from hypothesis import strategies as st

from tests.support.drawing import NUMBER, mostly, shaped, some

_SCRIPTS = (
    ["The ferry", " leaves", " at", " dawn. ", "Tickets", " cost", " 12", " crowns", ",", " unless it rains.", "\n"],
    ["渡轮", "在黎明", "出发。", "票价", "十二元", "，", "下雨", "除外。"],
    [" Паром", " уходит", " утром.", " العبارة", " تغادر", " नौका", " सुबह", " เรือ", "ออก"],
    [" 👩‍👩‍👧", "🇳🇴", " e\u0301", "𝔘", " \ud83d ", " \udc00", "\u2028", "\x00", " <|endoftext|>", " tide."],
    ["def f(x):", "\n    ", "return", ' "a\\b"', " {", "}", "\r\n", "\t", "  ", "\n\n", "/", "...", " 1234567", "'s"],
)


def texts_of(*sizes, scripts=_SCRIPTS):
    """One draw picks a size and a script, and the words follow from those: drawing each word would be slow."""
    bodies = ["".join(random.Random(size).choices(script, k=size)) for size in sizes for script in scripts]
    return st.sampled_from([f"t{NUMBER}: {body}" for body in bodies])


def _with_hits(before, hits, wrapper, after):
    return before + wrapper.format("".join(hits)) + after


def _hit(score, text):
    return f'<hit id="h{NUMBER}"{score}>{text}</hit>\n'


def _spelled(value, escaped, indent):
    return json.dumps(value, ensure_ascii=escaped, indent=indent)


texts = texts_of(0, 3, 12, 40, 90, 250)
short_texts = texts_of(0, 3, 12)
# In one script, so that a question matches some of their sentences.
english_texts = texts_of(0, 3, 12, 25, 40, 60, 90, 150, scripts=_SCRIPTS[:1])

_scores = st.sampled_from(("", ' score="0.5"', ' score="0.9"', ' source="a b.pdf" score="-2"'))
texts_with_hits = st.builds(
    _with_hits,
    st.sampled_from(("", f"t{NUMBER} Read:\n")),
    some(st.builds(_hit, _scores, texts), 4),
    st.sampled_from(("{}", "<context>\n{}</context>\n")),
    st.just("") | short_texts,
)
passages = mostly(texts, texts_with_hits, 2)

_rows = some(shaped(n=10**25, note=texts, tags=[None, True]), 4, least=0)
_data = texts | _rows | shaped(rows=_rows, next=texts) | st.just(list(range(300)))
_records = some(shaped(id=f"r{NUMBER}", url="a", score=st.sampled_from((0, 1, 2)), text=texts), 4)
# Some lines hold a name, for which an old result may stay in part.
_log = st.sampled_from(
    ["".join(f"wrote part_{NUMBER}.py\n" + "and all went well\n" * gap for _ in range(6)) for gap in (1, 8)]
)
_files = some(shaped(id=f"file_{NUMBER}", size=7, log=_log | texts), 3)
results = st.one_of(
    mostly(_log, (_files | shaped(files=_files) | _log).map(json.dumps), 2),
    texts,
    texts_with_hits,
    st.builds(_spelled, _data, st.booleans(), st.sampled_from((None, 2))),
    _records.map(json.dumps),
    texts_of(1000),
)
