"""Small requests that are dense in the places where tokens merge, or where one piece's price depends on another."""

from hypothesis import strategies as st

from tests.promises.budgets import counting, percents
from tests.promises.cases import Case
from tests.support.drawing import NUMBER, flat, joined, merged, mostly, numbered, optional, perhaps, shaped, some
from tests.support.requests import request, step, words

# A template for the whole and one for each hit. Some hits have no opening markup, no closing markup, or neither.
_LAYOUTS = (
    ("{}", f'<hit id="h{NUMBER}">{{}}</hit>\n'),
    ("<context>\n{}</context>\n", "<hit>{}</hit>\n"),
    ("{}", "<hit>{}</hit>"),
    ("{}", "  <hit>{}</hit> \r\n\n"),
    ("Sources:\n{}End.\n", f"[{NUMBER}] {{}}\n"),
    ("Notes:\n{}End.\n", "{}\n===\n"),
    ("Notes:\n{}End.\n", "{}\n"),
    ("【已知信息】{}\n【问题】", "{}\n"),
)
_RULES = [
    {"open": "Sources:", "start": r"\[(?P<id>\d+)\]", "close": r"End\."},
    {"open": "Notes:", "separator": "===", "close": r"End\."},
    "chatchat",
]
_SCHEMA = {"type": "object", "properties": {}}
_TOOLS = {
    "chat": {"type": "function", "function": {"name": "read", "parameters": _SCHEMA}},
    "responses": {"type": "function", "name": "read", "parameters": _SCHEMA},
    "messages": {"name": "read", "input_schema": _SCHEMA},
}


def _laid_out(before, layout, passages, after):
    whole, each = layout
    return before + whole.format("".join(map(each.format, passages))) + after


_passages = st.builds(
    "{}{}{}".format,
    mostly(st.just(""), st.sampled_from(("/", " ", "\n", "'s ")), 4),
    st.sampled_from((words(3), words(50), "Boats wait. " * 20, "1. Go!\n/2. Stop?\n\n" * 12, "船闸六点开放。" * 12)),
    mostly(st.just(""), st.sampled_from((".", " ", "\n", "/")), 3),
)
_befores = mostly(st.sampled_from(("Read:\n", "")), st.sampled_from(("\n", "Read \n", "Read.\n\n")), 3)
_afters = mostly(st.just("Why?"), st.sampled_from(("", "\n", " ", "/why", "//", "\nWhy", " \nWhy", "  Why", "\n\n")), 2)
_layouts = mostly(st.just(_LAYOUTS[0]), st.sampled_from(_LAYOUTS), 2)
_plain = st.sampled_from(("Why?", "Do boats wait\n", "/why", " why ", "\nWhy.", words(60)))
_with_hits = st.builds(_laid_out, _befores, _layouts, some(_passages, 3), _afters)


def _requests(api):
    def content(texts, text_type="input_text" if api == "responses" else "text"):
        return mostly(texts, some(shaped(type=text_type, text=texts), 3), 3)

    prompt = content(mostly(_plain, _with_hits, 2))
    users, models = prompt, ("gpt-4o", "gpt-4", "gpt-5")
    if api == "messages":
        source = shaped(type="text", media_type="text/plain", data=_passages)
        citations = shaped(enabled=st.shared(st.booleans(), key="cited"))
        document = shaped(type="document", title=f"d{NUMBER}", source=source, citations=citations)
        users, models = mostly(prompt, some(document, 3), 2), ("claude-sonnet-4-5",)
    user, system = shaped(role="user", content=users), shaped(role="system", content=prompt)
    answer = shaped(role="assistant", content=content(_plain, "output_text" if api == "responses" else "text"))
    exchange = joined(some(user, 1), perhaps(system, 3), some(answer, 1))
    loop = mostly(st.just([]), some(users, 2).map(lambda results: step(api, "a", *results)), 5)
    opening = st.just([]) if api == "messages" else perhaps(system, 2)
    messages = joined(opening, some(exchange, 2, least=0).map(flat), some(user, 1), loop)
    fields = merged(
        shaped(model=st.sampled_from(models)),
        optional(2, tools=st.just([_TOOLS[api]])),
        optional(2, system=prompt) if api == "messages" else st.just({}),
    )
    return st.builds(lambda messages, fields: (api, numbered(request(api, *messages, **fields))), messages, fields)


_chat = _requests("chat")  # twice as often, as only there do tools join a message
_any_request = mostly(_chat, _requests("responses") | _requests("messages"), 2)
_choices = merged(
    counting,
    optional(4, context_max_chunks=st.sampled_from((0, 1, 2))),
    optional(4, history_window_turns=st.sampled_from((0, 2))),
    optional(4, context_selection=st.just("relevance")),
)


@st.composite
def _seam_cases(draw):
    api, body = draw(_any_request)
    budget = {"layouts": _RULES, **draw(_choices)}
    shares, _ = Case(api, body, budget).measure(body).shares()
    budget["context_max_tokens"] = shares.context * draw(percents) // 100
    budget["memory_max_tokens"] = shares.history * draw(percents) // 100
    return Case(api, body, budget)


seam_cases = _seam_cases()
