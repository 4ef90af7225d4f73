"""Strategies for an agent's run, with a budget that is enough for what must arrive."""

import copy
from dataclasses import dataclass

from hypothesis import strategies as st

from tests.promises.cases import Case, drawn_only
from tests.support import vocabularies
from tests.support.agents import CLIENTS, Client, Needs
from tests.support.drawing import merged, mostly, optional, perhaps, some

_SCALES = {"claude-sonnet-4-5": 1.3, "deepseek-chat": 1.15}
_STEP = 150  # billed tokens that one call, its reasoning and a stub of its result never pass
_FIXED = 900  # nor the system text, the tools and the provider's own instructions


@dataclass
class Run(Case):
    client: str
    needs: Needs

    def billed(self, *texts):
        tokens = sum(vocabularies.count(text, "o200k_base") for text in texts)
        return int(tokens * _SCALES.get(self.body["model"], 1))


def events_of(client, sizes):
    """Each is a method's name and its arguments. Most steps only read."""
    reads = st.tuples(st.just("read"), sizes, st.sampled_from((1, 1, 1, 2, 3)))
    return mostly(reads, st.tuples(st.sampled_from(client.events), sizes), 3)


def played(client, opening, events):
    """The client after its opening, and after each event."""
    agent = client()
    for name, *arguments in (("begin", *opening), *events):
        getattr(agent, name)(*arguments)
        yield agent


def run_of(agent, budget):
    budget = {"prompt_safety_tokens": 0, **budget}
    if type(agent) is Client:  # no row of the table knows its tool
        budget["pin"] = [{"tool": "load_policy*"}]
    return Run(agent.api, agent.request(), budget, type(agent).__name__, copy.deepcopy(agent.needs))


openings = st.tuples(st.sampled_from((10, 60, 400)), st.sampled_from((0, 0, 50, 400)))
_sizes = mostly(st.sampled_from((0, 40, 150, 400, 900)), st.sampled_from((2000, 6000)), 6)
_choices = merged(
    optional(2, history_step=st.sampled_from((0.35, 0, 0.1, 1))),
    optional(6, keep_first_turn=st.just(True)),
    optional(6, keep_instructions=st.booleans()),
    optional(6, history_window_turns=st.sampled_from((0, 2, 6))),
    optional(10, history_selection=st.just("relevance")),
)


@st.composite
def _runs(draw):
    client = draw(st.sampled_from(CLIENTS))
    events = draw(some(events_of(client, _sizes), 24, least=draw(st.sampled_from((1, 4, 16)))))
    events += draw(perhaps(st.just(("read", 9000)), 4))  # more than any room
    *_, agent = played(client, opening := draw(openings), events)
    if asks := hasattr(agent, "ask_for_summary") and draw(mostly(st.just(False), st.just(True), 6)):
        agent.ask_for_summary()
    room = draw(st.sampled_from((2500, 0, 300, 1000, 4000, 6000)))
    run = run_of(agent, draw(_choices))
    needs = run.needs
    # The last step may hold rules beside its result, and the first message holds them beside the task or the summary.
    pinned = run.billed(*{needs.task, needs.instruction, needs.summary, *needs.standing[:1], *needs.standing[-1:]})
    first_turn = 2 * opening[0] + _STEP if "keep_first_turn" in run.budget or needs.summary else 0
    run.budget["input_max_tokens"] = _FIXED + pinned + first_turn + _STEP * (4 + 2 * len(needs.loaded)) + room
    if asks and draw(st.booleans()):
        run.budget["summary_max_tokens"] = 2 * run.budget["input_max_tokens"]
    elif not asks:
        share = st.just(room)
        run.budget |= draw(merged(optional(6, context_max_tokens=share), optional(6, memory_max_tokens=share)))
    return run


runs = drawn_only(600, _runs())
