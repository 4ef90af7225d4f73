"""Rules that users write."""

import pytest
from pydantic import ValidationError

from gateway.layouts import PRESETS, Rule, finder_for
from tests.layouts.samples import passages_of


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ({"start": "<doc{attributes}>", "end": "</doc>"}, '<doc id="1">a</doc>\n<doc id="2">b</doc>\nWhy?'),
        ({"start": "<a>|BEGIN", "end": "</a>|END"}, "BEGIN a END\n<a>b</a>\nWhy?"),
        ({"open": "Notes:", "start": r"\[(?P<id>\d+)\]", "close": "End."}, "Notes:\n[1] a\n[2] b\nEnd.\nWhy?"),
        ({"open": "Notes:", "separator": r"\*\*\*", "close": "End."}, "Notes:\na\n***\nb\nEnd.\nWhy?"),
        ({"open": "Notes:", "inline": True, "separator": "--", "close": "End."}, "Notes: a\n--\nb\nEnd.\nWhy?"),
    ],
)
def test_a_rule_finds_its_hits(rule, text):
    spans = finder_for((Rule(**rule),)).find(text, "user")
    assert [passage.strip() for passage in passages_of(text, spans)] == ["a", "b"]


def test_a_rule_looks_only_in_its_roles():
    finder = finder_for((Rule(roles=["system"], start="- "),))
    assert (len(finder.find("- a\n- b", "system")), len(finder.find("- a\n- b", "user"))) == (2, 0)


def test_best_last_ranks_by_position():
    finder = finder_for((Rule(roles=["system"], start="- ", order="best_last"),))
    assert [span.score for span in finder.find("- a\n- b\n- c", "system")] == [0, 1, 2]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "needs `open` or `start`"),
        ({"start": "a", "ending": "b"}, "Extra inputs"),
        ({"start": "[a", "end": "b"}, "not a regular expression"),
        ({"start": "(?i)a", "end": "b"}, "not a regular expression"),
        ({"start": "a*", "end": "b"}, "visible text"),
        ({"start": "^a", "end": "b"}, "leave out"),
        ({"start": r"(a)\1", "end": "b"}, "backreference"),
        ({"start": "(?P<name>a)", "end": "b"}, "unknown group 'name'"),
        ({"open": "a", "end": "b"}, "`end` needs `start`"),
        ({"open": "a"}, "swallow the question"),
        ({"open": "a", "close": "b", "require_resume": True}, "needs `resume`"),
    ],
)
def test_a_bad_rule_says_what_is_wrong(rule, message):
    with pytest.raises(ValidationError, match=message):
        Rule(**rule)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'diffy'.*dify"):
        finder_for(("diffy",))


def test_presets_can_be_written_in_a_config():
    for rules in PRESETS.values():
        assert tuple(Rule.model_validate(rule.model_dump(mode="json")) for rule in rules) == rules


@pytest.mark.parametrize("quantifier", ["?", "*", "+", "{1,2}", "{,2}"])
def test_the_line_break_before_an_end_marker_may_have_a_quantifier(quantifier):
    text = "<doc>a\n</doc>\n<doc>b\n</doc>\nWhy?"
    rule = Rule(start="<doc>", end=rf"\n{quantifier}</doc>")
    assert passages_of(text, finder_for((rule,)).find(text, "user")) == ["a", "b"]
