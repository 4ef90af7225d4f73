"""Valid: a request that the provider would accept is still one, and means what it meant."""

import json
from itertools import pairwise

from tests.promises.cases import for_any_forwarded_case
from tests.support.anatomy import OMITTED, PLACEHOLDER, SOURCES, parts_of, source_text, text_of
from tests.support.validity import faults


def roles(anatomy):
    return [message.raw.get("role") for message in anatomy.messages if message.kind != "system"]


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def cited_sources(anatomy, kind):
    """In the order in which citations number them."""
    return [each for each in anatomy.sources if each["type"] == kind and each.get("citations", {}).get("enabled")]


@for_any_forwarded_case
def test_the_provider_would_accept_it(case):
    assert faults(case.api, case.body) == set()
    assert faults(case.api, case.fitted.request) == set()
    assert case.sent.stored == case.received.stored


@for_any_forwarded_case
def test_no_new_sequence_of_roles_arises(case):
    before, after = roles(case.received), roles(case.sent)
    assert after[0] in ("user", before[0])
    if case.api == "chat":  # where chat templates are strict
        assert set(pairwise(after)) <= set(pairwise(before)) | {("user", "assistant"), ("assistant", "user")}


@for_any_forwarded_case
def test_no_cache_mark_is_added_beyond_the_four_that_anthropic_takes(case):
    before, after = (json.dumps(body).count('"cache_control"') for body in (case.body, case.fitted.request))
    assert after <= max(before, 4)


@for_any_forwarded_case
def test_a_json_result_stays_json(case):
    for key, content in case.sent.results.items():
        original = case.received.results[key]
        if len(parts_of(original)) <= 1 and is_json(text_of(original)):
            assert content == PLACEHOLDER or is_json(text_of(content))


@for_any_forwarded_case
def test_citation_numbers_point_at_the_same_passages(case):
    for kind in SOURCES:
        for before, after in zip(cited_sources(case.received, kind), cited_sources(case.sent, kind), strict=False):
            text = source_text(after)
            assert text == OMITTED or source_text(before).startswith(text.removesuffix("..."))
    for position, document in enumerate(case.fitted.request.get("documents", ())):
        assert "id" in document or document["title"] == case.body["documents"][position]["title"]
