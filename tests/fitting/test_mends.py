import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.apis.complaint import complaint_in
from gateway.fitting.mends import NO_MENDS, Added, Mends, mended

ADDED = Added(("stream_options", "include_usage"), 64_000, "max_tokens", has_other_cap_field=True)
LONGEST = Mends(longest_reply=9000)
OTHER_FIELD = Mends(refused=frozenset({"max tokens"}))
NO_USAGE = Mends(refused=frozenset({"stream options"}))
UNCAPPED = Mends(uncapped=True)


def forbidden(*names):
    """As pydantic words it."""
    faults = [{"loc": ["body", name], "msg": "Extra inputs are not permitted", "input": 1} for name in names]
    return {"detail": faults}


ERRORS = [
    ("Invalid max_tokens value, the valid range of max_tokens is [1, 9000]", LONGEST),
    ("<400> InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 9000]", LONGEST),
    ("max_completion_tokens is too large: 64000.This model supports at most 9000 completion tokens.", LONGEST),
    ("max_tokens: 64000 > 9000, which is the maximum allowed number of output tokens for harbour-20250514", LONGEST),
    ("`max_tokens` must be less than or equal to `9000`, which is less than the `context_window`", LONGEST),
    ("max_tokens must be less than 9001", LONGEST),
    ("max_tokens is not valid: expected a value <= 9000, but got 64000 instead. Request id: 12345", LONGEST),
    ("maxOutputTokens is 64000 but the supported range is from 1 (inclusive) to 9001 (exclusive).", LONGEST),
    ("The maximum tokens you requested exceeds the model limit of 9,000", LONGEST),
    ("max_tokens (64000) exceeds model's maximum output tokens (9000) for model harbour-v4", LONGEST),
    ("Requests with max_tokens > 9000 must have stream=true", LONGEST),
    ("field MaxTokens invalid, should be in [1, 9000]", LONGEST),
    ("invalid params, model[harbour-M2] does not support max tokens > 9000 (2013)", LONGEST),
    ("max_tokens参数非法：限制数值范围[1,9000]", LONGEST),
    ({"message": "Param Incorrect", "param": "max_tokens must be between 1 and 9000", "code": "3051"}, LONGEST),
    ({"detail": [{"loc": ["body", "max_tokens"], "msg": "Input should be less than or equal to 9000"}]}, LONGEST),
    ({"details": [{"fieldViolations": [{"field": "max_tokens", "description": "is at most 9000"}]}]}, LONGEST),
    ("max_tokens=64000 cannot be greater than max_model_len=9000. Please request fewer.", Mends(stated_window=9000)),
    ("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", OTHER_FIELD),
    ('Unknown name "max_tokens": Cannot find field.', OTHER_FIELD),
    (forbidden("max_tokens"), OTHER_FIELD),
    ("Unrecognized request argument supplied: stream_options", NO_USAGE),
    ({"message": forbidden("stream_options")}, NO_USAGE),
    (forbidden("max_tokens", "stream_options"), Mends(refused=OTHER_FIELD.refused | NO_USAGE.refused)),
    ("max_tokens is too large (2013)", UNCAPPED),
    ({"message": "Invalid value.", "param": "max_tokens"}, UNCAPPED),
    ("Unsupported parameter: 'stop' is not supported with this model.", NO_MENDS),
    ("max_tokens [64000] must be greater than thinking_budget [70000]", NO_MENDS),
    ("Could not finish the message because max_tokens was reached. Please try again with higher max_tokens.", NO_MENDS),
    ({"message": "The tool call broke off after 512 output tokens.", "type": "invalid_request_error"}, NO_MENDS),
    ("You have credits for only 9000 of the max_tokens that you asked for.", NO_MENDS),
    ("[{'loc': ('body',), 'msg': 'Field required', 'input': {'max_tokens': 64000, 'stream_options': {}}}]", NO_MENDS),
    ({"detail": [{"loc": ["body", "messages"], "input": {"max_tokens": 64_000}}]}, NO_MENDS),
]


def said(error):
    return complaint_in(json.dumps({"error": error}).encode())


@pytest.mark.parametrize(("error", "mends"), ERRORS)
def test_what_an_error_teaches(error, mends):
    assert mended(NO_MENDS, ADDED, said(error)) == mends


@pytest.mark.parametrize("error", [error for error, _ in ERRORS])
def test_what_the_gateway_did_not_add_is_not_mended(error):
    assert mended(NO_MENDS, Added(), said(error)) == NO_MENDS


def test_a_cap_is_raised_only_to_a_providers_minimum():
    added = Added(cap=10, cap_field="max_tokens")
    error = "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= {}, but got 10 instead."
    assert mended(NO_MENDS, added, said(error.format(16))) == Mends(shortest_reply=16)
    assert mended(NO_MENDS, added, said(error.format(5000))) == NO_MENDS


@given(st.lists(st.sampled_from([str(error) for error, _ in ERRORS]) | st.text(), max_size=3), st.integers(0, 70_000))
def test_no_error_lifts_a_cap_that_stays(pieces, taken):
    cap = mended(NO_MENDS, ADDED, said(" ".join(pieces))).cap_beside(64_000, taken, None)
    assert cap is None or 0 < cap <= 64_000
