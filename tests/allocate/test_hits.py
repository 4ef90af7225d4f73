import re

import pytest

from tests.support.fitting import every_api, fates, fitted, messages_of
from tests.support.requests import hit, request, say, words


@every_api
@pytest.mark.parametrize(
    ("sizes", "scores", "expected"),
    [
        ([20] * 6, [1, 9, None, 3, 9, 2], "dr ke dr ke ke ke"),
        ([500] * 5, [None] * 5, "ke ke ke cu dr"),
        ([500] * 5, [1, 2, 3, 4, 5], "dr cu ke ke ke"),
        ([1000, 1000, 1], [None] * 3, "ke cu dr"),
        ([1770, 300], [None] * 2, "ke dr"),
    ],
)
def test_hits_go_by_rank(api, sizes, scores, expected):
    marks = [{} if score is None else {"score": score} for score in scores]
    text = "".join(hit(words(size), id=n, **mark) for n, (size, mark) in enumerate(zip(sizes, marks, strict=True)))
    result = fitted(request(api, say("user", text + "Why?")), api)
    sent = messages_of(result.request)[0]["content"]
    assert fates(result.report, "hit") == expected
    assert re.findall(r'id="(\d)"', sent) == [str(n) for n, fate in enumerate(expected.split()) if fate != "dr"]
    assert (sent.count("...</hit>"), sent.endswith("</hit>\nWhy?")) == (expected.count("cu"), True)
