"""A sample for every marker. Each has the few words that its row matches, and the rest is made up."""

import re

import pytest

from gateway.layouts.clients import MARKERS, Mark, markers_for

SAMPLES = [
    ("user", "<system-reminder>\nCodebase and user instructions: tabs.</system-reminder>", Mark.STANDING),
    ("user", "Base directory for this skill: /skills/packing", Mark.STANDING),
    ("user", "<system-reminder>One.</system-reminder>\n<system-reminder>\nTwo.\n</system-reminder>\n", Mark.REMINDER),
    ("user", "Tool loaded.", Mark.REMINDER),
    ("user", "[Request interrupted by user at noon]", Mark.REMINDER),
    ("user", "This session is being continued from a previous conversation. Doors.", Mark.SUMMARY),
    ("user", "CRITICAL: Respond with TEXT ONLY. Doors.", Mark.SUMMARY_REQUEST),
    ("result", "doors.txt is unchanged since your last read", Mark.UNCHANGED),
    ("tool", "Skill", Mark.STANDING),
    ("tool", "load_skill", Mark.STANDING),
    ("tool", "Agent", Mark.STANDING),
    ("tool", "task", Mark.STANDING),
    ("user", "# AGENTS.md instructions\nTabs.", Mark.STANDING),
    ("user", "Message Type: FINAL_ANSWER\nTwelve doors.", Mark.STANDING),
    ("arguments", '{"command": "cat packing/SKILL.md"}', Mark.STANDING),
    ("user", "<environment_context>\n/srv\n</environment_context>", Mark.REMINDER),
    ("user", "Another language model started to solve this problem. Doors.", Mark.SUMMARY),
    ("user", "You are performing a CONTEXT CHECKPOINT COMPACTION. Doors.", Mark.SUMMARY_REQUEST),
    ("user", "What did we do so far?", Mark.SUMMARY_FOLLOWS),
    ("system", "Act as a summarization agent.", Mark.SUMMARY_REQUEST),
    ("observation", "Observation: 12\nNew task:\nCount the windows.", Mark.INSTRUCTION),
    ("user", "Call id: c1\nError: no door", Mark.OBSERVATION),
    ("user", "Observation: 12 doors", Mark.OBSERVATION),
    ("user", "**OBSERVATION**: 12 doors", Mark.OBSERVATION),
    ("user", "<returncode>0</returncode>\n12 doors", Mark.OBSERVATION),
    ("user", "[count_doors for 'hall'] Result:\n12", Mark.OBSERVATION),
    ("user", "<environment_details>noon</environment_details>", Mark.REMINDER),
    ("user", "<tool_response>12</tool_response>", Mark.OBSERVATION),
    ("user", "Tool result: 12", Mark.OBSERVATION),
    ("user", "(result omitted)", Mark.OBSERVATION),
    ("user", "(result omitted, but for these lines)\ndoor_12", Mark.OBSERVATION),
]

LOOK_ALIKES = [
    ("user", "<system-reminder>Noon.</system-reminder>\nPaint the door."),
    ("user", "<system-reminder>A.</system-reminder> Paint it. <system-reminder>B.</system-reminder>"),
    ("user", "<system-reminder> is a tag that I keep seeing. Why?"),
    ("user", "<environment_context>/srv</environment_context> Is this the right folder?"),
    ("user", "<environment_details>noon</environment_details> Paint the door."),
    ("user", "Tool loaded. Now use it."),
    ("user", "[Request interrupted by user] Paint the other door."),
    ("user", "Why does it say: This session is being continued from a previous conversation?"),
    ("user", "CRITICAL: the site is down."),
    ("user", "Write the # AGENTS.md instructions for me."),
    ("user", "Message Type: FINAL_ANSWER is what it printed. Why?"),
    ("user", "What did we do so far? And what is left?"),
    ("user", "Observations: the door sticks. What now?"),
    ("user", "My observation: the door sticks."),
    ("user", "Observation decks are closed. Why?"),
    ("user", "Call id: 7 was dropped. Why?"),
    ("user", "What does <returncode> mean?"),
    ("user", "[urgent] Results are late."),
    ("user", "Tool results are slow today."),
    ("user", "(result omitted for brevity) Is that fine?"),
    ("user", "Hello.\nNew task:\nCount the windows."),
    ("system", "You help with doors.\nHand long texts to the summarization agent."),
    ("result", "12 doors\nThe hall is unchanged since last read."),
    ("result", "Unchanged since Monday."),
    ("tool", "create_task"),
    ("tool", "tasks"),
    ("tool", "user_agent"),
    ("tool", "list_skills"),
    ("arguments", '{"path": "README.md"}'),
    ("arguments", '{"text": "' + "door " * 2000 + 'See AGENTS.md"}'),
]


def mark_of(where, text):
    markers = markers_for(())
    if where == "tool" or where == "arguments":
        call = (text, "{}") if where == "tool" else ("shell", text)
        return Mark.STANDING if markers.is_standing_call(*call) else None
    if where == "result":
        return Mark.UNCHANGED if markers.points_back(text) else None
    return markers.of_system_text(text) if where == "system" else markers.of_user_text(text)


def row_of(where, text):
    """The first that matches."""
    find = {"tool": re.fullmatch, "arguments": re.search, "observation": re.search}.get(where, re.match)
    return next((row for row in MARKERS if row.where == where and find(row.pattern, text)), None)


def test_every_row_has_a_sample():
    assert {row_of(where, text) for where, text, _ in SAMPLES} == set(MARKERS)


@pytest.mark.parametrize(("where", "text", "mark"), SAMPLES)
def test_a_sample_gets_its_mark(where, text, mark):
    assert mark_of(where, text) is mark


@pytest.mark.parametrize(("where", "text"), LOOK_ALIKES, ids=lambda text: text[:60])
def test_a_look_alike_gets_none(where, text):
    assert mark_of(where, text) is None
