"""The gateway often adds up the prices of what stays, and does not count again. The sum must be what a count gives."""

from tests.promises.cases import any_cases, for_any
from tests.promises.seams import seam_cases

for_any_case_or_seam = for_any(any_cases, seam_cases, forwarded=True)


def counted(case):
    return case.measure(case.fitted.request)


@for_any_case_or_seam
def test_the_total_is_that_of_the_forwarded_request(case):
    after, recount = case.fitted.report.tokens.after, case.recount
    assert after == counted(case).tokens.before
    assert recount.prompt <= after <= recount.prompt + recount.doubt


@for_any_case_or_seam
def test_the_forwarded_request_is_within_the_limits_on_its_shares(case):
    shares, _ = counted(case).shares()
    assert shares.history <= case.budget.get("memory_max_tokens", shares.history)
    if not case.sent.results:  # whose stubs are pinned
        assert shares.context <= case.budget.get("context_max_tokens", shares.context)


@for_any_case_or_seam
def test_the_shares_are_those_of_the_forwarded_request(case):
    told, counted = case.fitted.report.shares()[1], case.refitted.report.shares()[0]
    if case.sent.first_answer:  # its stub is pinned at a price, and may come out a token or two shorter
        assert told.context == counted.context
        assert 0 <= counted.history - told.history <= case.recount.billed(2)
    else:
        assert told == counted
