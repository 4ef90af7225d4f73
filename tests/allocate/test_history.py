import pytest

from tests.support.fitting import every_api, fitted, messages_of
from tests.support.requests import exchanges, hit, request, say, step, words
from tests.support.scenes import PLACEHOLDER, results_in


@every_api
@pytest.mark.parametrize(("size", "keys", "kept"), [(5, {}, 6), (5, {"history_window_turns": 5}, 4), (140, {}, 4)])
def test_history_goes_in_whole_exchanges_and_system_text_stays(api, size, keys, kept):
    rule, history = say("system", "Reply in Welsh."), exchanges(8, size)
    body = request(api, *([] if api == "messages" else [rule]), *history, say("user", "Why?"))
    sent = messages_of(fitted(body, api, **keys).request)
    assert sent == [rule] * (api != "messages") + history[-kept:] + [say("user", "Why?")]


@every_api
@pytest.mark.parametrize("history_step", [0, 0.25])
def test_a_result_that_the_model_has_yet_to_see_outlasts_older_exchanges(api, history_step):
    old = [message for n in range(20) for message in (say("user", words(50)), *step(api, n, words(90)))]
    ending = [say("user", "The state."), *step(api, "new", words(500)), say("user", "The state.")]
    result = fitted(request(api, *old, *ending), api, history_window_turns=None, history_step=history_step)
    assert messages_of(result.request)[-4:] == ending


@every_api
def test_old_results_and_hits_give_way_before_their_exchange_goes(api):
    old = [say("user", hit(words(900)) + "Old?"), *step(api, "a", words(900)), say("assistant", "Old.")]
    result = fitted(request(api, *old, say("user", "New?")), api)
    sent = messages_of(result.request)
    # Without a stride, the result's ends take the room that is left.
    ends = results_in(sent)["a"]
    assert sent == [say("user", "Old?"), *step(api, "a", ends), old[-1], say("user", "New?")]
    assert ends.startswith(words(200)) and "more tokens omitted" in ends
    cleared = [say("user", "Old?"), *step(api, "a", PLACEHOLDER), old[-1], say("user", "New?")]
    assert messages_of(fitted(request(api, *old, say("user", "New?")), api, history_step=0.25).request) == cleared
