import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.apis.complaint import complaint_in
from gateway.apis.overflow import Overflow, read_overflow

LIMIT = "This model's maximum context length is 9000 tokens. However, "
WORDINGS = {
    LIMIT + "your messages resulted in 9100 tokens (9000 in the messages, 100 in the functions).": (9000, 9100),
    LIMIT + "you requested 9600 tokens (9100 in the messages, 500 in the completion).": (9000, 9100),
    LIMIT + "you requested 9600 tokens (9000 in the messages, 100 in the functions, and 500 more).": (9000, 9100),
    LIMIT + "you requested about 9600 tokens (9100 of text input, 500 in the output).": (9000, 9100),
    LIMIT + "you requested 1 output tokens and your prompt contains at least 9000 input tokens": (9000, None),
    "prompt is too long: 9100 tokens > 9000 maximum": (9000, 9100),
    "input length and `max_tokens` exceed context limit: 8100 + 1000 > 9000, decrease input length": (9000, 8100),
    "request (9100 tokens) exceeds the available context size (9000 tokens)": (9000, 9100),
    "Prompt contains 9100 tokens and 0 draft tokens, too large for model with 9000 maximum context length": (
        9000,
        9100,
    ),
    "The input token count (9,100) exceeds the maximum number of tokens allowed (9,000).": (9000, 9100),
    "`inputs` tokens + `max_new_tokens` must be <= 9000. Given: 9100 `inputs` tokens and 20": (9000, 9100),
    "`inputs` must have less than 9000 tokens. Given: 9100": (9000, 9100),
    "Trying to keep the first 9100 tokens when context the overflows, context length of only 9000": (9000, 9100),
    "This model's maximum prompt length is 9000 but the request contains 9100 tokens.": (9000, 9100),
    "prompt token count of 9100 exceeds the limit of 9000": (9000, 9100),
    "too many tokens: total number of tokens (prompt and prediction) cannot exceed 9000 - received 9100.": (9000, 9100),
    "Input length 9100 exceeds the maximum allowed input length of 9000 tokens.": (9000, 9100),
    "Input length (9100 tokens) exceeds the maximum allowed length (9000 tokens).": (9000, 9100),
    "Please reduce the length of the messages or completion. Current length is 9100 while limit is 9000": (9000, 9100),
    "Prompt has 9100 tokens, but the configured context size is 9000 tokens": (9000, 9100),
    "The decoder prompt (length 9100) is longer than the maximum model length of 9000.": (9000, 9100),
    "You passed 9100 input tokens. However, the model's context length is only 9000 tokens": (9000, 9100),
    "Prompt exceeds max length": (None, None),
    "invalid params, context window exceeds limit (2013)": (None, None),
    "Input is too long for requested model.": (None, None),
    "max_tokens must be at least 1, got -20.": (None, None),
    "Input length 9100 exceeds the maximum length 9000": (9000, 9100),
    "the prompt is longer than the context length currently available to the model; shorten it": (None, None),
    "size limit exceeded by 100 tokens. Use shorter inputs. The limit for this model is 9000 tokens.": (
        9000,
        None,
        100,
    ),
    "prompt too long; exceeded max context length by 100 tokens (ref: 96164522-08b2-4cbf)": (None, None, 100),
    "Your request exceeded model token limit: 9000 (requested: 9100)": (9000, 9100),
    "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 9000]": (9000, None),
    "tokens in request more than max tokens allowed": (None, None),
    "Total tokens of image and text exceed max message tokens. Request id: 021772432596": (None, None),
    "The total length of all messages is too long.": (None, None),
    "Requested tokens (9100) exceed context window of 9000": (9000, 9100),
    "Context size has been exceeded.": (None, None),
    "The input (9100 tokens) is longer than the model's context length (9000 tokens).": (9000, 9100),
    "This model can only handle 9000 tokens of context. Too many input tokens: 9100 input tokens.": (9000, 9100),
    "The tokens to keep from the prompt are greater than the context length (n_keep: 9100>= n_ctx: 9000)": (9000, 9100),
    "max_total_tokens (9100) must be less than or equal to max_seq_len (9000)": (9000, 9100),
    # Made up, as no provider's next wording is known.
    "Your conversation (9,100 tokens) does not fit the 9,000-token window of harbour-2507.": (9000, 9100),
    "Prompt size of 9100 tokens is above the allowed 9000.": (9000, 9100),
    "promptTokensExceeded: at most 9000, got 9100": (9000, 9100),
    "输入长度9100超过最大长度9000": (9000, 9100),
}
WRAPPERS = [
    lambda message: message,
    lambda message: json.dumps({"error": {"message": message}}),
    lambda message: json.dumps([{"error": {"message": message}}]),
    lambda message: json.dumps({"Message": message}),
    lambda message: json.dumps({"base_resp": {"status_code": 2013, "status_msg": message}}),
    lambda message: json.dumps({"object": "error", "message": message}),
    lambda message: json.dumps({"error": {"metadata": {"raw": json.dumps({"error": {"message": message}})}}}),
]


def overflow_in(status, body):
    return read_overflow(status, complaint_in(body))


@pytest.mark.parametrize(("message", "figures"), WORDINGS.items())
def test_each_wording_in_each_wrapper(message, figures):
    assert {overflow_in(400, wrap(message).encode()) for wrap in WRAPPERS} == {Overflow(*figures)}


def test_figures_in_fields():
    error = {"error": {"type": "exceed_context_size_error", "n_prompt_tokens": 9100, "n_ctx": 9000}}
    assert overflow_in(500, json.dumps(error).encode()) == Overflow(9000, 9100)


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (413, {"message": "Request too large on tokens per minute (TPM): Limit 6000, please reduce your message"}),
        (429, {"message": "prompt is too long: 9100 tokens > 9000 maximum"}),
        (400, {"message": "`max_tokens` must be less than the `context_window` for this model"}),
        (400, {"message": "max_tokens must be at least 1, got 0."}),
        (400, {"message": "max_tokens=9100 cannot be greater than max_model_len=9000. Please request fewer tokens."}),
        (400, {"message": "max_tokens is too large: 9100. This model supports at most 9000 completion tokens."}),
        (400, {"message": "The maximum tokens you requested exceeds the model limit of 9000"}),
        (400, {"message": "The parameter max_tokens specified in the request is above the maximum value 9000"}),
        (400, {"message": "max_tokens: Input should be less than or equal to 9000"}),
        (400, {"message": "thinking.budget_tokens: Input should be greater than or equal to 1024"}),
        (400, {"message": "Too many tokens, please wait before trying again."}),
        (400, {"message": "Your prompt of 9100 tokens exceeds your daily allowance."}),
        (400, {"message": "Your credit balance is too low for a prompt of more than 9000 tokens."}),
        (400, {"message": "Invalid 'messages[1].name': string too long. Expected a string with maximum length 64"}),
        (400, {"message": "Invalid 'input': array too long. Expected an array with maximum length 16384"}),
        (400, {"message": "Invalid 'prompt_cache_key': too long, the maximum length is 64"}),
        (400, {"message": "messages.0.content.1.image: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes"}),
        (400, {"message": "You have exceeded the token limit for this billing period."}),
        (400, {"message": "The input is not valid JSON: more than one token at position 9000"}),
        (500, {"message": "Out of memory: the request needs more than 9000 tokens of cache."}),
        (400, {"message": "Too many images in the request: 21 > 20"}),
        (400, {"message": "Invalid 'tools[0].function.description': string too long."}),
        (413, {"message": "Request exceeds the maximum size", "type": "request_too_large"}),
        (500, {"message": "failed to send the request: context deadline exceeded"}),
        (400, {"message": "[{'msg': 'Field required', 'input': {'content': 'My prompt has too many tokens'}}]"}),
        (422, {"detail": [{"type": "missing", "input": "What does 'maximum context length' mean?"}]}),
    ],
)
def test_look_alikes(status, error):
    assert overflow_in(status, json.dumps({"error": error}).encode()) is None


@given(
    st.lists(st.sampled_from([*WORDINGS, "9" * 5000, "0", ",", "[" * 300, '"']) | st.text(), max_size=4), st.binary()
)
def test_any_error_gives_sound_figures(pieces, noise):
    found = overflow_in(400, "".join(pieces).encode() + noise)
    assert found is None or all(figure is None or figure > 0 for figure in (found.limit, found.count, found.excess))
