"""Which groups are pinned: the question, the task, the summary, the newest step, and what a provider demands."""

from collections.abc import Sequence

from gateway.prompt.groups import STILL_OPEN, Group, cut_evenly
from gateway.prompt.hits import BlockHit
from gateway.prompt.parts import OMITTED, Form, PartId
from gateway.prompt.turns import RESULT, SYSTEM, USER, Pin, Turn

Cut = tuple[Group, list[tuple[Turn, Form]]]

_LOADED_TOOLS_SHARE = 2  # they may take half of the prompt's limit
_UNREAD_SHARE = 4  # text that has to be cut anyway leaves a quarter of it to results


def pin(groups: list[Group], keep_first_turn: bool) -> int:
    """Sets each group's `pinned_until`. Gives how many of the first groups are pinned for good."""
    _pin_newest(groups)
    return _pin_openings(groups, keep_first_turn)


def fit(groups: list[Group], room: int, limit: int) -> list[Cut]:
    """Sets each group's `pinned_tokens`. Where those are over the room, lets go of all that a request can do without.

    A client sends its conversation again and again, so what is refused once would be refused for ever.
    """
    loaders = _pin_loaded_tools(groups, limit // _LOADED_TOOLS_SHARE)
    if (excess := _price(groups, loaders) - room) > 0:
        _unpin_lead_ins(groups, excess)
        while (excess := _price(groups, loaders) - room) > 0 and loaders:
            del loaders[: (len(loaders) + 1) // 2]
    for group in loaders:  # whose results are pinned with it
        group.pinned_until, group.cleared_tokens, group.results = STILL_OPEN, group.pinned_tokens, []
    return _cut_beside_question(groups, excess + limit // _UNREAD_SHARE) if excess > 0 else []


def cut_first(groups: list[Group], forms: Sequence[tuple[Turn, Form]]) -> list[Cut]:
    """Prices the groups as if these forms had been received, so that all else is arranged around them."""
    by_turn: dict[PartId, list[tuple[Turn, Form]]] = {}
    for turn, form in forms:
        by_turn.setdefault(turn.id, []).append((turn, form))
    cuts = []
    saved_so_far = 0
    for group in groups:
        if its_forms := [each for turn in group.turns for each in by_turn.get(turn.id, ())]:
            saved = sum([form.part.tokens - form.tokens for _, form in its_forms])
            group.tokens -= saved
            group.cleared_tokens -= saved
            saved_so_far += saved
            cuts.append((group, its_forms))
        group.offset -= saved_so_far
    return cuts


def note_tokens(turns: list[Turn]) -> int:
    """Of the notes that stand where a text or a list was nothing but hits, once those have gone."""
    tokens = 0
    for turn in turns:
        if turn.hits:
            notes = len([prose for prose in turn.prose if prose.text != prose.whole and not prose.text.strip()])
            notes += any([isinstance(hit, BlockHit) and hit.leaves_note for hit in turn.hits])
            tokens += notes * turn.hits[0].counter.count(OMITTED)
    return tokens


def _pin_newest(groups: list[Group]) -> None:
    """Pins the last group, and each instruction and summary until a newer one."""
    next_instruction = next_summary = STILL_OPEN
    for position in range(len(groups) - 1, -1, -1):
        group = groups[position]
        if group.instructs:
            group.pinned_until, next_instruction = max(group.pinned_until, next_instruction), position
        if not group.is_marked:
            continue
        pins = {turn.pin for turn in group.turns if turn.role is not SYSTEM}
        if Pin.SUMMARY in pins:
            group.pinned_until, next_summary = max(group.pinned_until, next_summary), position
        if Pin.OPENS_LOOP in pins:
            group.pinned_until = max(group.pinned_until, group.exchange.end)
        if Pin.NEEDED in pins:
            group.pinned_until = STILL_OPEN
    if groups:
        groups[-1].pinned_until = STILL_OPEN


def _pin_openings(groups: list[Group], keep_first_turn: bool) -> int:
    """Pins the user messages that begin an exchange until it ends. Gives how many the first turn pins for good."""
    until = 0
    position = len(groups)
    while position:
        position = groups[position - 1].exchange.start
        group = groups[position]
        if group.is_opening:
            if group.exchange.end > position + 1:  # else it leads in to the next one
                until = group.exchange.end
            group.pinned_until = max(group.pinned_until, until)
    if not keep_first_turn:
        return 0
    position = next((position for position, group in enumerate(groups) if group.is_opening), len(groups))
    while position < len(groups) and groups[position].is_opening:
        groups[position].pinned_until = STILL_OPEN
        position += 1
    return position


def _pin_loaded_tools(groups: list[Group], room: int) -> list[Group]:
    """The older steps that load tools, as many of the newest as the room holds. The others are only standing."""
    loaders = []
    for group in [group for group in reversed(groups[:-1]) if group.is_marked]:
        for turn in group.turns:
            if turn.pin is Pin.LOADS_TOOLS:
                turn.standing = True
        if any([turn.pin is Pin.LOADS_TOOLS for turn in group.turns]) and (room := room - group.tokens) >= 0:
            loaders.append(group)
    return loaders[::-1]


def _price(groups: list[Group], loaders: list[Group]) -> int:
    """An exchange with a pinned group also keeps stubs of its user's message and answer, so that roles alternate."""
    pinned = []
    for group in groups:
        group.pinned_tokens = 0
        if group.pinned_until == STILL_OPEN:
            pinned.append(group)
    for group in (*pinned, *loaders):
        if (exchange := group.exchange).end != STILL_OPEN:
            opening, closing = groups[exchange.start], groups[exchange.end - 1]
            for end in (opening, closing) if opening.is_opening else (closing,):
                end.pinned_tokens = end.stub_tokens()
    for group in pinned:
        group.pinned_tokens = group.cleared_tokens
    for group in loaders:
        group.pinned_tokens = group.tokens - sum([hit.tokens for hit in group.hits])
    notes = sum([note_tokens(group.turns) for group in pinned if group.hits])
    return sum([group.pinned_tokens for group in groups]) + notes


def _unpin_lead_ins(groups: list[Group], excess: int) -> None:
    """Makes history of the oldest user messages that only lead in to a later one."""
    question = next((group for group in reversed(groups) if group.instructs), None)
    for position, group in enumerate(groups):
        leads_in = group.is_opening and group.exchange.end == position + 1 and group is not question
        if excess > 0 and leads_in and group.pinned_until == STILL_OPEN and group.turns[0].pin is None:
            excess -= group.pinned_tokens + note_tokens(group.turns)
            group.pinned_until = 0


def _cut_beside_question(groups: list[Group], excess: int) -> list[Cut]:
    """Cuts what else was said in the user's role in the loop's pinned steps, such as a refused paste or a skill."""
    question = next((turn for group in reversed(groups) for turn in reversed(group.turns) if turn.instructs), None)
    cuts = []
    for group in groups[groups[-1].exchange.start :] if groups else ():
        if group.is_opening or group.pinned_until != STILL_OPEN:
            continue
        others = [turn for turn in group.turns if turn.role in (USER, RESULT) and turn is not question]
        if forms := cut_evenly([turn for turn in others if not (turn.hits or turn.pin is Pin.SUMMARY)], excess):
            saved = sum([form.part.tokens - form.tokens for _, form in forms])
            group.tokens -= saved
            group.cleared_tokens = group.pinned_tokens = group.cleared_tokens - saved
            excess -= saved
            cuts.append((group, forms))
    return cuts
