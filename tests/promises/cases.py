"""A drawn request with a drawn budget, and what the gateway makes of the two."""

import functools
import json
import os
from dataclasses import dataclass

from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

import gateway
from tests.promises.budgets import budgets_for
from tests.support.anatomy import Anatomy
from tests.support.changes import repairs_shown
from tests.support.conversations import requests, requests_with_sources, searches
from tests.support.drawing import mostly
from tests.support.pinned import pinned_size
from tests.support.recount import Recount

SEED = int(os.environ.get("PROMISES_SEED", "0"))  # another seed draws other cases
_EXAMPLES = {}  # by strategy, where fewer than the usual 2,000 are drawn


@dataclass
class Case:
    api: str
    body: dict
    budget: dict

    def fit(self, body=None):
        """Fits a copy, since many tests share a case."""
        return gateway.fit(json.loads(json.dumps(body or self.body)), gateway.Budget(**self.budget), self.api)

    def measure(self, body):
        """The report on `body` under the same way of reading and counting, and no limit."""
        kept = ("tokenizer", "runes_per_token", "token_scale", "keep_first_turn", "layouts")
        return Case(self.api, body, {key: self.budget[key] for key in kept if key in self.budget}).fit().report

    def read(self, body):
        return Anatomy(self.api, body, self.budget.get("keep_first_turn", False))

    @functools.cached_property
    def fitted(self):
        """None for a refusal."""
        try:
            return self.fit()
        except gateway.PromptTooLong:
            return None

    @functools.cached_property
    def refitted(self):
        return self.fit(self.fitted.request)

    @property
    def outcome(self):
        return self.fitted.report.outcome if self.fitted else "refused"

    @functools.cached_property
    def received(self):
        return self.read(self.body)

    @functools.cached_property
    def sent(self):
        return self.read(self.fitted.request)

    @functools.cached_property
    def recount(self):
        return Recount(self.sent, self.budget)

    @functools.cached_property
    def report(self):
        return self.fitted.report.as_dict()

    @functools.cached_property
    def repairs_shown(self):
        return repairs_shown(self.received, self.sent, self.report, self.budget)

    @property
    def prompt_limit(self):
        totals = [self.budget[key] for key in ("input_max_tokens", "context_window") if key in self.budget]
        reserved = self.budget.get("response_max_tokens", 0) + self.budget["prompt_safety_tokens"]
        return min(totals, default=float("inf")) - reserved

    @property
    def unanswered(self):
        """The pinned user text that only leads in to a later instruction."""
        received = self.received
        in_loop = [message for message in received.loop if message.instructs and message in received.pinned]
        return received.lead_ins + received.first_turn[:-1] + in_loop[:-1]

    @functools.cached_property
    def is_crowded(self):
        """Whether those may not fit beside the rest of what is pinned."""
        if not self.unanswered:
            return False
        return self.received.stored or pinned_size(self.received, self.budget, citing=True) > self.prompt_limit

    @functools.cached_property
    def has_long_later_system(self):
        """Whether system text inside the conversation may be beyond its quarter of the prompt limit."""
        if not self.received.later_system:
            return False
        recount = Recount(self.received, self.budget)
        return recount.later_system + recount.doubt + recount.billed(1) > self.prompt_limit / 4


def loses_bound_thinking(report):
    """The one repair to messages that needs no trim: an earlier request of the conversation may have had one."""
    return any(repair.name == "bound_thinking_removed" for repair in report.repairs)


@st.composite
def _cases(draw, requests, **keys):
    api, body = draw(requests)
    return Case(api, body, draw(budgets_for(api, body)) | keys)


# Only by relevance can a search result outlive the one before it.
_with_sources = _cases(requests_with_sources) | _cases(searches, context_selection="relevance", history_step=0)
any_cases = mostly(_cases(requests), _with_sources, 4)


def drawn_only(times, strategy):
    """For cases that are slow to draw or to fit."""
    _EXAMPLES[strategy] = times
    return strategy


def _search(strategy, check):
    """Runs `check` on the same cases each time, and shrinks the first that fails."""

    @seed(SEED)
    @settings(
        max_examples=_EXAMPLES.get(strategy, 2000), phases=(Phase.generate, Phase.shrink), report_multiple_bugs=False
    )
    @given(strategy)
    def search(case):
        check(case)

    search()


@functools.cache
def sample(strategy):
    drawn = []
    _search(strategy, drawn.append)
    return drawn


def for_any(*strategies, forwarded=False):
    """Makes a test of a property.

    Drawing a case takes far longer than judging it, so all properties share one sample. Only when one fails does
    Hypothesis draw that sample again, to shrink the failure.
    """

    def as_test(holds):
        def check(case):
            if not forwarded or case.fitted:
                holds(case)

        def test():
            for strategy in strategies:
                if failure := _first_failure(check, sample(strategy)):
                    _search(strategy, check)
                    raise failure

        return test

    return as_test


def _first_failure(check, cases):
    try:
        for case in cases:
            check(case)
    except Exception as failure:
        return failure
    return None


for_any_case = for_any(any_cases)
for_any_forwarded_case = for_any(any_cases, forwarded=True)
