"""Small strategies that the generators share. Each shrinks towards its plainer choice."""

import itertools
import json
import re

from hypothesis import strategies as st

NUMBER = "@@"  # becomes a number of its own wherever it stands, so that every piece can be told from the others


@st.composite
def _either(draw, is_rare, usual, rare):
    return draw(rare if draw(is_rare) else usual)


def mostly(usual, rare, one_in):
    return _either(st.sampled_from([False] * (one_in - 1) + [True]), usual, rare)


def perhaps(strategy, one_in):
    """A list that is empty, or holds one value."""
    return mostly(st.just([]), strategy.map(lambda value: [value]), one_in)


def optional(one_in, **fields):
    """A dict that is empty, or holds all these fields."""
    return mostly(st.just({}), st.fixed_dictionaries(fields), one_in)


def some(strategy, most, least=1):
    return st.lists(strategy, min_size=least, max_size=most)


def joined(*lists):
    return st.tuples(*lists).map(flat)


def merged(*dicts):
    return st.tuples(*dicts).map(lambda drawn: {key: value for each in drawn for key, value in each.items()})


def shaped(**fields):
    """A dict whose values are drawn where they are strategies."""
    drawn = {key: value for key, value in fields.items() if isinstance(value, st.SearchStrategy)}
    return st.tuples(*drawn.values()).map(lambda values: fields | dict(zip(drawn, values, strict=True)))


def flat(lists):
    return [value for each in lists for value in each]


def numbered(value):
    numbers = itertools.count()
    return json.loads(re.sub(NUMBER, lambda _: str(next(numbers)), json.dumps(value)))
