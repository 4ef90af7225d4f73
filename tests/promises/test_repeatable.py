"""Repeatable: the same request and budget give the same bytes anywhere, and fitting twice changes nothing."""

import hashlib
import json
import os
import subprocess
import sys

from tests.promises.cases import Case, any_cases, for_any_forwarded_case, sample
from tests.support.requests import ROOT


def print_digests():
    """What a replica does with the cases on its standard input."""
    for fields in json.load(sys.stdin):
        case = Case(*fields)
        print(hashlib.sha256(json.dumps(case.fitted and [case.report, dict(case.fitted.headers)]).encode()).hexdigest())


@for_any_forwarded_case
def test_fitting_twice_changes_nothing(case):
    again = case.refitted
    assert again.report.tokens.before == case.fitted.report.tokens.after
    assert again.report.outcome == "unchanged"
    assert json.dumps(again.request) == json.dumps(case.fitted.request)


def test_replicas_agree_whatever_their_hash_seed_and_earlier_requests():
    def replica(hash_seed, cases):
        command = [sys.executable, "-c", "from tests.promises.test_repeatable import *; print_digests()"]
        given = json.dumps([(case.api, case.body, case.budget) for case in cases])
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(command, input=given, cwd=ROOT, env=environment, text=True).split()

    cases = sample(any_cases)[::8]
    digests = replica("1", cases)
    assert len(digests) == len(cases)
    assert digests == replica("2", cases[::-1])[::-1]
