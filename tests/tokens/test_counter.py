from gateway.tokens.counter import Counter
from gateway.tokens.tokenizers import Estimate

NARROW, WIDE = "ab" * 2000, "扡" * 2000  # the same bytes in memory, and so the same hash


def first_of(counter, *texts):
    return counter.count(texts[0])


def test_texts_that_hash_alike_keep_their_own_counts():
    counter = Counter(Estimate(1))
    assert hash(NARROW) == hash(WIDE)
    assert [counter.count(NARROW), counter.count(WIDE)] == [4000, 2000]
    assert [counter.derived(first_of, NARROW, WIDE), counter.derived(first_of, WIDE, NARROW)] == [4000, 2000]
