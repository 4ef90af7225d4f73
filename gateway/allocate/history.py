"""The exchanges that go whatever the room: those past `history_window_turns`, and those that recall passes over."""

from collections.abc import Container

from gateway.allocate.limits import Limits, Room, first_kept
from gateway.allocate.relevance.recall import Candidate, recall
from gateway.allocate.rows import Filled, Row
from gateway.allocate.standing import pointed_results, standing_parts
from gateway.prompt.arrange import Prompt
from gateway.prompt.groups import Group

TURNS_KEY = "history_window_turns"


def fill_history(row: Row, size: int, room: Room, prompt: Prompt, limits: Limits) -> Filled:
    """Fills a row that begins with the history. An exchange is spared for as long as it keeps a standing part."""
    groups = prompt.groups
    spoken = [group.spoken_turns for group in groups[: prompt.loop_start]]
    if not spoken or (not limits.recall_history and max(sum(spoken), 1) <= limits.turns):
        return row.fill(size, room, {})
    standing = standing_parts(groups, limits.markers, pointed_results(groups, limits.markers))
    filled = row.fill(size, room, _barred(prompt, spoken, standing, room, limits))
    dropped = {each.part.id for each in filled.decisions if each.action == "dropped"} if standing else set()
    kept = {at for at in standing if groups[at].turns[0].id not in dropped}
    return filled if len(kept) == len(standing) else row.fill(size, room, _barred(prompt, spoken, kept, room, limits))


def _barred(prompt: Prompt, spoken: list[int], standing: Container[int], room: Room, limits: Limits) -> dict[int, str]:
    """The positions of the groups that go, each with the key to raise."""
    groups = prompt.groups
    exempt = {group.exchange.start for at, group in enumerate(groups) if group.pinned_tokens or at in standing}
    starts = [at for at in range(prompt.loop_start) if groups[at].exchange.start == at and at not in exempt]
    if not (exchanges := [range(start, groups[start].exchange.end) for start in starts]):
        return {}

    counts = [sum(spoken[exchange.start : exchange.stop]) for exchange in exchanges]
    newest = len(exchanges) - 1
    if max(counts[newest], 1) > limits.turns:  # a limit of 0 keeps none, not even tool traffic
        older = [at for exchange in exchanges[:newest] for at in exchange]
        return dict.fromkeys(older + _beyond_limit(exchanges[newest], spoken, limits.turns), TURNS_KEY)
    # A stride may be longer than an exchange, but it never takes the newest one.
    first = min(first_kept(counts, limits.turns, int(limits.turns * limits.stride_share) or 1), newest)
    if not limits.recall_history:
        return dict.fromkeys([at for exchange in exchanges[:first] for at in exchange], TURNS_KEY)

    candidates = [
        _candidate(groups[each.start : each.stop], count) for each, count in zip(exchanges, counts, strict=True)
    ]
    first_by_tokens = min(first_kept([candidate.cleared_tokens for candidate in candidates], room.size, 1), newest)
    if not (first or first_by_tokens):
        return {}
    kept = set(recall(candidates, prompt.question_text(), room.size, limits.turns))
    # An exchange that gave way to a recalled one went for the tighter of the two limits.
    return {
        at: TURNS_KEY if number < first or first > first_by_tokens else room.key
        for number, exchange in enumerate(exchanges)
        if number not in kept
        for at in exchange
    }


def _beyond_limit(exchange: range, spoken: list[int], limit: int) -> list[int]:
    """The oldest steps in which the user interrupted, or all of the exchange if its ends alone are too many."""
    excess = sum(spoken[exchange.start : exchange.stop]) - limit
    steps = []
    for at in exchange[1:-1]:
        if excess > 0 and spoken[at]:
            steps.append(at)
            excess -= spoken[at]
    return steps if limit and excess <= 0 else list(exchange)


def _candidate(groups: list[Group], spoken: int) -> Candidate:
    turns = [turn for group in groups for turn in group.turns]
    return Candidate(turns, sum([group.cleared_tokens for group in groups]), spoken)
