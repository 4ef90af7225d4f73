"""Repeatable: the same request and budget give the same bytes anywhere, and fitting twice changes nothing."""

import json

from tests.promises.cases import any_cases, for_any_forwarded_case, sample
from tests.promises.replicas import digests_of_replica


@for_any_forwarded_case
def test_fitting_twice_changes_nothing(case):
    again = case.refitted
    assert again.report.tokens.before == case.fitted.report.tokens.after
    assert again.report.outcome == "unchanged"
    assert json.dumps(again.request) == json.dumps(case.fitted.request)


def test_replicas_agree_whatever_their_hash_seed_and_earlier_requests():
    cases = sample(any_cases)[::8]
    digests = digests_of_replica(cases, "1")
    assert len(digests) == len(cases)
    assert digests == digests_of_replica(cases[::-1], "2")[::-1]
