"""A trim must pay: as a run grows, the beginning of its prompt changes about once a stride, on any replica."""

import json
import random
from dataclasses import dataclass
from itertools import pairwise

from hypothesis import strategies as st

from tests.promises.cases import drawn_only, for_any, sample
from tests.promises.replicas import digest, digests_of_replica
from tests.promises.runs import events_of, openings, played, run_of
from tests.support.agents import CLIENTS
from tests.support.drawing import optional, some

_CACHE_MARK = ', "cache_control": {"type": "ephemeral"}'


@dataclass
class Growth:
    """Every request of one run."""

    requests: list

    @property
    def budget(self):
        return self.requests[0].budget


@st.composite
def _growths(draw, client):
    limit = draw(st.sampled_from((6000, 9000, 4000)))
    budget = {"input_max_tokens": limit, "history_step": draw(st.sampled_from((0.35, 0.25, 0.5)))}
    budget |= draw(optional(4, keep_instructions=st.just(False))) | draw(optional(4, keep_first_turn=st.just(True)))
    events = draw(some(events_of(client, st.sampled_from((limit // 20, limit // 40, limit // 12, 40))), 70, least=60))
    return Growth([run_of(agent, budget) for agent in played(client, draw(openings), events)])


growths = [drawn_only(4, _growths(client)) for client in CLIENTS]


def beginning_changed(earlier, later):
    """A client moves its own cache mark, and may add to its last message, with no trim at all."""
    before, after = (
        [json.dumps(message.raw).replace(_CACHE_MARK, "") for message in each.sent.listed] for each in (earlier, later)
    )
    return before[:-1] != after[: len(before) - 1]


def strides_grown(growth):
    """From the last request that went untrimmed. A stride is a share of what the system text and tools leave."""
    sizes = [run.fitted.report.tokens.before for run in growth.requests]
    limit = growth.budget["input_max_tokens"]
    return max(sizes[-1] - limit, 0) / ((limit - sizes[0]) * growth.budget["history_step"])


@for_any(*growths)
def test_the_beginning_changes_about_once_a_stride(growth):
    changes = sum(beginning_changed(*pair) for pair in pairwise(growth.requests))
    assert changes <= 1.25 * strides_grown(growth) + 2


def test_most_runs_grow_by_several_strides():
    grown = sorted(strides_grown(growth) for each in growths for growth in sample(each))
    assert grown[len(grown) // 3] > 4


def test_a_request_is_trimmed_alike_whatever_came_before_it():
    """This process saw each run in its order, and so remembered each trim for the next request."""
    in_order = [run for each in growths for run in sample(each)[-1].requests]
    digests = {id(run): digest(run) for run in in_order}
    shuffled = random.Random(0).sample(in_order, len(in_order))
    for runs, forgets in ((shuffled, False), (shuffled[:60], True)):
        assert digests_of_replica(runs, "3", forgets) == [digests[id(run)] for run in runs]
