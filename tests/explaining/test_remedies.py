"""Each piece of advice is followed, on drawn requests and budgets."""

from gateway.apis import APIS
from gateway.config.layers import Budgets
from gateway.config.models import Config
from gateway.explaining.remedies import WINDOW, remedies
from gateway.explaining.wording import notes
from gateway.fitting.trial import try_budget
from tests.promises.cases import any_cases, drawn_only, for_any
from tests.support.requests import BUDGET, chat, say, words

for_some_cases = for_any(drawn_only(120, any_cases.map(lambda case: case)))


def tried(body, keys, api=None):
    return try_budget(body, Budgets(Config(chat=keys), "default"), APIS.get(api))


@for_some_cases
def test_the_keys_that_a_part_names_bring_it_back(case):
    found = remedies(tried(case.body, case.budget, case.api))
    for keys in {keys for keys in found.keys.values() if WINDOW not in keys}:
        plan = tried(case.body, case.budget | {key: found.to_keep_all[key] for key in keys}, case.api).report.plan
        changed = {decision.part.id for decision in plan.decisions if decision.action != "kept"}
        assert found.window_binds or not [part for part in changed if found.keys.get(part) == keys]


@for_some_cases
def test_the_values_that_keep_everything_do(case):
    found = remedies(tried(case.body, case.budget, case.api))
    outcome = tried(case.body, case.budget | found.to_keep_all, case.api).report.enforced_outcome()
    assert (outcome != "unchanged") == found.window_binds


@for_some_cases
def test_a_refusal_gets_the_least_budget_that_admits_it(case):
    if limit := remedies(tried(case.body, case.budget, case.api)).to_admit:
        assert not tried(case.body, case.budget | {"input_max_tokens": limit}, case.api).report.refusal
        assert tried(case.body, case.budget | {"input_max_tokens": limit - 1}, case.api).report.refusal


def test_no_budget_is_offered_for_what_the_models_window_refuses():
    trial = tried(chat(say("user", words(5000))), BUDGET | {"context_window": 4000})
    found = remedies(trial)
    assert found.to_admit is None
    assert "No budget would admit it" in next(notes(trial, found)).text
