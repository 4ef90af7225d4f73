"""History and the loop share a room, and a trim changes the prompt's beginning as seldom as it can."""

from itertools import pairwise
from statistics import mean

import pytest

from gateway import fit
from tests.support.fitting import every_api, messages_of
from tests.support.requests import request, say, words
from tests.support.scenes import ONE_ROOM, budget, call, count, loop, seen, talk

TASK = say("user", "Sort the archive.")
ROOM = 8000


@every_api
def test_without_limits_of_their_own_either_history_or_the_loop_may_fill_the_room(api):
    for messages in ([*talk(40), TASK], [TASK, *loop(api, 40, 200)]):
        assert count(api, *seen(api, *messages, **ONE_ROOM)) > 0.9 * 3000


@every_api
def test_in_one_room_a_long_loop_does_not_erase_what_was_said_before_it(api):
    history = talk(2, answered=20)
    assert seen(api, *history, TASK, *loop(api, 40), **ONE_ROOM)[:5] == [*history, TASK]


def growing_chat(api):
    history = talk(130)
    return [history[:end] for end in range(1, len(history), 2)]


def growing_loop(api):
    steps = [each for n in range(130) for each in call(api, n, f"box_{n:04} holds\n{words(200)}", shelf=n)]
    return [[TASK, *steps[:end]] for end in range(2, len(steps) + 1, 2)]


def replayed(api, requests, **keys):
    return [fit(request(api, *messages), budget(**keys), api) for messages in requests]


def trims_in(results):
    """The pairs of successive requests of which the second does not just add to the first."""
    sent = [messages_of(result.request) for result in results]
    return [(before, after) for before, after in pairwise(sent) if after[: len(before)] != before]


BINDING = pytest.mark.parametrize(
    ("growing", "key"),
    [
        (growing_chat, "input_max_tokens"),
        (growing_chat, "memory_max_tokens"),
        (growing_loop, "input_max_tokens"),
        (growing_loop, "context_max_tokens"),
    ],
)


@every_api
@BINDING
@pytest.mark.parametrize("share", [0.25, 0.5])
def test_history_step_frees_its_share_of_the_room_whichever_limit_binds(api, growing, key, share):
    trims = trims_in(replayed(api, growing(api), **{key: ROOM}, history_step=share))
    freed = [1 - count(api, *after) / ROOM for _, after in trims]
    assert mean(freed) == pytest.approx(share, abs=0.07)


@every_api
@BINDING
def test_between_trims_a_request_only_adds_to_the_one_before(api, growing, key):
    requests = growing(api)
    strides = (count(api, *requests[-1]) - ROOM) / (ROOM / 4)
    trims = trims_in(replayed(api, requests, **{key: ROOM}, history_step=0.25))
    assert len(trims) == pytest.approx(strides, rel=0.3)


@every_api
def test_a_loop_with_a_room_of_its_own_is_not_trimmed_twice_in_a_row(api):
    steps = [each for n in range(60) for each in call(api, n, words(200 + n), note=words(150))]
    requests = [[TASK, *steps[:end]] for end in range(2, len(steps) + 1, 2)]
    trims = trims_in(replayed(api, requests, context_max_tokens=ROOM, history_step=0.25))
    assert len(trims) > 3
    assert all(after != next_before for (_, after), (next_before, _) in pairwise(trims))


@every_api
def test_most_trims_of_a_loop_leave_its_beginning_alone(api):
    trims = trims_in(replayed(api, growing_loop(api), input_max_tokens=ROOM, history_step=0.25))
    shared = [before[: [a == b for a, b in zip(before, after, strict=False)].index(False)] for before, after in trims]
    assert len([beginning for beginning in shared if count(api, *beginning) > ROOM / 8]) > len(trims) / 2


@every_api
def test_a_trim_does_not_depend_on_the_requests_that_came_before(api):
    def run(name):
        """Apart from its task, which keeps what is remembered of one run from serving the other."""
        return [[say("user", f"Sort the {name}."), *messages[1:]] for messages in growing_loop(api)]

    keys = {"input_max_tokens": ROOM, "history_step": 0.25}
    in_order, [alone] = replayed(api, run("north"), **keys), replayed(api, run("field")[-1:], **keys)
    assert messages_of(in_order[-1].request)[1:] == messages_of(alone.request)[1:]
