"""The promises that only a running gateway can break: exact spellings, headers, and what it writes down."""

import json
import random
import re

import pytest

from tests.promises.cases import any_cases, sample
from tests.support.conversations import ODD_NUMBER
from tests.support.gateways import eventually
from tests.support.requests import PATHS, bearer, tenant


@pytest.fixture
def cases():
    """Some with each outcome, by their tenants' keys."""
    chosen = []
    for outcome in ("trimmed", "unchanged", "refused"):
        alike = [case for case in sample(any_cases) if case.outcome == outcome]
        chosen += random.Random(0).sample(alike, 60 if outcome == "trimmed" else 15)
    return {f"secret-{number}": case for number, case in enumerate(chosen)}


def tenants(cases):
    return {f"tenant-{number}": tenant(key, chat=case.budget) for number, (key, case) in enumerate(cases.items())}


def spelled(body):
    return json.dumps(body, indent=1).replace(str(ODD_NUMBER), "1.10").encode()


def exactly(data):
    """Keeps the order of keys and the spelling of numbers."""
    return json.loads(data, parse_float=lambda text: [text], parse_int=lambda text: [text], object_pairs_hook=list)


async def test_what_the_library_fits_arrives_as_it_was_spelled_and_the_headers_tell_of_it(start, upstream, cases):
    served, seen = await start(chat={}, tenants=tenants(cases)), set()
    for key, case in cases.items():
        upstream.arrivals.clear()
        answer = await served.send(spelled(case.body), PATHS[case.api], headers=bearer(key))
        seen.add(answer.headers["x-budget-outcome"])
        if not case.fitted:
            assert (answer.status, upstream.arrivals) == (400, [])
            continue
        report = case.fitted.report
        assert exactly(upstream.last.data) == exactly(spelled(case.fitted.request))
        assert case.fitted.request != case.body or upstream.last.data == spelled(case.body)
        assert answer.headers["x-budget-outcome"] == report.outcome
        assert answer.headers["x-budget-tokens-after"] == str(report.tokens.after)
        for kind in ("hit", "turn"):
            actions = [item.action.replace("cleared", "dropped") for item in report.items if item.kind == kind]
            told = ", ".join(f"{action}={actions.count(action)}" for action in ("kept", "cut", "dropped"))
            assert answer.headers[f"x-budget-{kind}s"] == told
    assert seen == {"unchanged", "trimmed", "refused"}


async def test_no_prompt_or_key_reaches_the_log_or_the_metrics(start, http, cases):
    served = await start(chat={}, tenants=tenants(cases))
    for key, case in cases.items():
        for data in (spelled(case.body), spelled(case.body)[:-200]):
            await served.send(data, f"{PATHS[case.api]}?key={key}", headers=bearer(key))
    await eventually(lambda: len(served.events("request")) == 2 * len(cases))
    async with http.get(served.admin_url + "/metrics") as metrics:
        written = served.read_log() + await metrics.text()
    assert f"tenant-{len(cases) - 1}" in written
    assert re.findall(r"secret|\b(?:t|h|call_|file)\d+\b|ferry|[^\x00-\x7f]|\\u", written) == []
