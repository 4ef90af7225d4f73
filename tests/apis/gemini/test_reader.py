import base64

import pytest

from gateway import BadRequest, Budget, fit
from gateway.apis import api_at
from gateway.fitting import fit_or_refuse
from tests.support.native import PIXEL
from tests.support.requests import hit, words

IMAGE = {"inlineData": {"mimeType": "image/png", "data": PIXEL}}


def turn(role, *parts):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def step(response, tool="read", signature="c2ln", **fields):
    call = {"functionCall": {"name": tool, "args": {}}, "thoughtSignature": signature}
    return [turn("model", call), turn("user", {"functionResponse": {"name": tool, "response": response, **fields}})]


def fitted(*contents, model="gemini-2.0-flash", fields=None, **keys):
    return fit({"contents": list(contents), **(fields or {})}, Budget(**keys), "gemini", model)


def tokens(*contents, **options):
    return fitted(*contents, **options).report.tokens.before


def last_result(request, index=-1):
    return request["contents"][index]["parts"][0]["functionResponse"]


def test_a_list_of_one_may_be_written_as_its_element():
    text = hit(words(50)) * 3 + "Why?"
    body = {"system_instruction": {"parts": {"text": text}}, "contents": {"parts": {"text": text}}}
    sent = fit(body, Budget(context_max_chunks=1), "gemini").request
    assert sorted(sent[key]["parts"]["text"] for key in body) == [hit(words(50)) + "Why?", "Why?"]


@pytest.mark.parametrize(
    "fields",
    [
        {"systemInstruction": turn("user", "A"), "system_instruction": turn("user", "B")},
        {"generationConfig": {}, "generation_config": {}},
        {"generationConfig": {"maxOutputTokens": 1, "max_output_tokens": 9000}},
        {"generationConfig": {"thinking_config": {"thinkingBudget": 1, "thinking_budget": 9000}}},
        {"contents": [turn("model", {"functionCall": {}, "function_call": {}})]},
        {"contents": [turn("user", {"inlineData": {"mimeType": "a", "mime_type": "b"}})]},
    ],
)
def test_a_key_in_both_spellings_is_refused(fields):
    with pytest.raises(BadRequest, match="are the same key"):
        fitted(turn("user", "Hi"), fields=fields)


@pytest.mark.parametrize(
    "body", [{}, {"contents": "Hi"}, {"contents": [7]}, {"contents": [], "systemInstruction": "Hi"}]
)
def test_an_unreadable_request_is_refused(body):
    with pytest.raises(BadRequest, match="must be"):
        fit(body, Budget(), "gemini")


LONG = words(500)


@pytest.mark.parametrize(
    "part",
    [
        {"text": LONG, "thought": True},
        {"text": "Hi", "speechMetadata": {"style": LONG}},
        {"executableCode": {"code": LONG}},
        {"code_execution_result": {"output": LONG}},
        {"toolResponse": {"response": {"page": LONG}}},
        {"audioTranscription": {"text": LONG}},
        {"functionCall": {"name": "a", "partialArgs": [{"stringValue": LONG}]}},
        {"functionCall": {"name": "a"}, "text": LONG},
        {"functionResponse": {"name": "a", "response": {LONG: 1}}},
        {"functionResponse": {"name": "a", "parts": [{"text": LONG}]}},
        {"inlineData": {"mimeType": "text/plain", "data": base64.urlsafe_b64encode(b"??? " * 500).decode()}},
        {"fileData": {"mimeType": "audio/mp3", "fileUri": "gs://a"}, "mediaResolution": {"numTokens": 5000}},
        {"novelty": LONG},
    ],
)
def test_no_text_in_a_part_is_free(part):
    assert tokens(turn("model", part)) > 500


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": {"function_declarations": [{"name": "a", "description": LONG}]}},
        {"tools": [{}], "tool_config": {"function_calling_config": {"allowed_function_names": [LONG]}}},
        {"generationConfig": {"response_schema": {"description": LONG}}},
        {"generation_config": {"responseJsonSchema": {"description": LONG}}},
        {"generationConfig": {"responseFormat": [{"text": {"schema": {"description": LONG}}}]}},
    ],
)
def test_no_text_in_the_settings_is_free(fields):
    assert tokens(turn("user", "Hi"), fields=fields) > 500


def test_a_signature_is_billed_while_its_exchange_lasts():
    def surcharge(model, *later, path="/v1beta"):
        api = api_at(f"{path}/models/{model}:generatecontent")
        bodies = [{"contents": [turn("user", "Go."), *step({}, signature=each), *later]} for each in ("", "c" * 4700)]
        plain, signed = [fit_or_refuse(body, Budget(), api, model).report.tokens.before for body in bodies]
        return round(signed - plain, -1)

    assert surcharge("gemini-3-flash") == surcharge("gemini-3.1-pro", path="/v1/publishers/google") == 1000
    assert surcharge("gemini-3-flash", turn("user", "Hurry.")) == 1000
    assert surcharge("gemini-3-flash", turn("model", "Done."), turn("user", "More.")) == 0
    assert surcharge("gemini-3-flash", path="/v1/publishers/google") == surcharge("gemini-2.5-pro") == 0


def test_an_image_and_a_page_have_the_models_own_price():
    pdf = base64.urlsafe_b64encode(b"%PDF-1.7\n" + b"<</Type /Page>>\xfb\xff" * 10).decode()
    document = {"inline_data": {"mime_type": "application/pdf", "data": pdf}}
    for model, image, page in (("gemini-2.5-flash", 258, 258), ("gemini-3-pro", 1120, 560)):
        assert 0 < tokens(turn("user", IMAGE), model=model) - image < 10
        assert 0 < tokens(turn("user", document), model=model) - 10 * page < 10


def test_hits_are_found_inside_a_clients_wrapping():
    def wrapped(text):
        return {"name": "read", "content": [{"text": text}]}

    sent = fitted(turn("user", "Go."), *step(wrapped(hit(words(50)) * 3)), context_max_chunks=1).request
    assert last_result(sent)["response"] == wrapped(hit(words(50)))


def test_a_response_stays_an_object():
    response = {"total": 200, "rows": [words(9)] * 200}
    sent = fitted(turn("user", "Go."), *step(response) * 2, context_max_tokens=200).request
    assert last_result(sent, 2)["response"] == {"output": "(result omitted)"}
    assert (last_result(sent)["response"]["total"], "more items omitted" in str(last_result(sent))) == (200, True)


def test_a_reference_goes_with_its_media():
    shot = step({"page": "Home", "shot": {"$ref": "a.png"}}, parts=[IMAGE])
    result = fitted(turn("user", "Go."), *shot, model="gemini-3-pro", context_max_tokens=200)
    assert last_result(result.request) == {"name": "read", "response": {"page": "Home", "shot": "(omitted)"}}
    assert [repair.name for repair in result.report.repairs] == ["media_reference_removed"]


def test_thoughts_and_server_tools_go_before_their_answer():
    work = {"text": words(90), "thought": True}, {"executableCode": {"code": "1"}}, {"codeExecutionResult": {}}
    asked, answer = turn("user", "Sum?"), {"text": "One.", "thoughtSignature": "c2ln"}
    sent = fitted(asked, turn("model", *work, answer), asked, memory_max_tokens=40).request
    assert sent["contents"] == [asked, turn("model", answer), asked]


def test_a_result_without_an_id_is_pinned_by_its_tools_name():
    steps = [*step({"output": words(100)}, "load_policy"), *step({"output": words(100)}) * 12]
    sent = fitted(turn("user", "Go."), *steps, context_max_tokens=700, pin=[{"tool": "load_*"}]).request
    assert sent["contents"][1:3] == steps[:2]
    assert sent["contents"][3:] != steps[2:]


def test_a_result_whose_call_is_cached_stays():
    contents = [step({"output": "A"})[1], *[turn("model", words(50)), turn("user", "Why?")] * 3]
    sent = fitted(*contents, fields={"cachedContent": "cachedContents/a"}, memory_max_tokens=0).request
    assert (sent["contents"][0], len(sent["contents"]) < len(contents)) == (contents[0], True)


@pytest.mark.parametrize(
    ("model", "asked", "sent"),
    [
        ("gemini-2.0-flash", None, {"maxOutputTokens": 50}),
        ("gemini-2.0-flash", {"max_output_tokens": None}, {"max_output_tokens": 50}),
        ("gemini-2.0-flash", {"responseModalities": ["IMAGE"]}, {"maxOutputTokens": 2050}),
        ("gemini-2.5-pro", {"max_output_tokens": 9000}, {"max_output_tokens": 2050}),
        ("gemini-2.5-flash", {"thinkingConfig": {"thinking_budget": 0}}, {"maxOutputTokens": 50}),
        ("tuned", {"thinkingConfig": {"thinkingBudget": -1}}, {"maxOutputTokens": 2050}),
        ("tuned", {"thinkingConfig": {"thinkingLevel": "HIGH"}}, {"maxOutputTokens": 2050}),
        (
            "gemini-2.5-pro",
            {"thinking_config": {"thinkingBudget": 9000}},
            {"thinking_config": {"thinkingBudget": 2000}, "maxOutputTokens": 2050},
        ),
    ],
)
@pytest.mark.parametrize("key", ["generationConfig", "generation_config"])
def test_the_cap_takes_the_requests_spelling_and_allows_for_thinking(key, model, asked, sent):
    budget = {"response_max_tokens": 50, "reasoning_max_tokens": 2000}
    request = fitted(turn("user", "Hi"), model=model, fields={key: asked}, **budget).request
    assert request == {"contents": [turn("user", "Hi")], key: (asked or {}) | sent}


@pytest.mark.parametrize(("config", "replies"), [({}, 1), ({"candidateCount": 3}, 3), ({"candidate_count": "8"}, 8)])
def test_each_candidate_is_a_reply(config, replies):
    assert api_at("/v1/models/a:generatecontent").replies({"generationConfig": config}) == replies


def test_the_first_turn_may_be_a_users_with_a_signature():
    signed = turn("user", {"text": "Why?", "thoughtSignature": "c2ln"})
    assert fitted(signed, model="gemini-3-pro-preview").request == {"contents": [signed]}


def sent_config(cap, thinking):
    fields = {"generationConfig": {"maxOutputTokens": cap, "thinkingConfig": {"thinkingBudget": thinking}}}
    sent = fitted(turn("user", "Why?"), fields=fields, response_max_tokens=100, reasoning_max_tokens=2000).request
    return sent["generationConfig"]["maxOutputTokens"], sent["generationConfig"]["thinkingConfig"]["thinkingBudget"]


@pytest.mark.parametrize(
    ("asked", "sent"),
    [(("50000", "0"), (100, "0")), (("50000", "20000"), (2100, 2000)), (("50", "-1"), ("50", "-1"))],
)
def test_numbers_may_come_in_quotes(asked, sent):
    assert sent_config(*asked) == sent


@pytest.mark.parametrize("cap", ["many", "", "null"])
def test_other_text_is_no_cap(cap):
    with pytest.raises(BadRequest, match="must be a number"):
        sent_config(cap, 0)
