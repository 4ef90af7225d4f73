"""The history's room: whole exchanges, newest first, and then their old hits and tool results."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from gateway.allocate.last_exchange import cut_exchange
from gateway.allocate.limits import Limits, Room, first_kept
from gateway.allocate.plan import Decision, clear_all, drop_groups
from gateway.allocate.relevance.recall import recall
from gateway.prompt.arrange import Prompt
from gateway.prompt.hits import Hit
from gateway.prompt.results import Result
from gateway.prompt.turns import RESULT, Group


def fill_history(prompt: Prompt, room: Room, limits: Limits) -> tuple[list[Decision], int]:
    """The decisions on the history, and the tokens that it then takes."""
    history = prompt.history
    whole = sum([exchange.tokens for exchange in history])
    spoken = [exchange.spoken_turns for exchange in history]
    if not history or (whole <= room.size and max(sum(spoken), 1) <= limits.turns):
        return [], whole

    turn_room, newest = limits.turn_room(), len(history) - 1
    if max(spoken[newest], 1) > turn_room.size:  # a limit of 0 keeps none, not even tool traffic
        return drop_groups(history, turn_room.key), 0
    if history[newest].cleared_tokens > room.size:
        decisions, used = cut_exchange(history[newest], room)
        return drop_groups(history[:newest], room.key) + decisions, used

    unread = _unread_results(history[newest], room)
    left = room.size - sum(_extras(unread))
    # A stride may be longer than an exchange, but it never takes the newest one.
    first_by_turns = min(first_kept(spoken, turn_room.size, turn_room.stride), newest)
    first_by_tokens = min(first_kept([exchange.cleared_tokens for exchange in history], left, room.stride), newest)
    kept: Sequence[int] = range(max(first_by_turns, first_by_tokens), len(history))
    if limits.recall_history and kept[0] > 0:
        kept = recall(history, prompt.question_text(), left, turn_room.size)

    # An exchange that gave way to a recalled one went for the tighter of the two limits.
    end_by_turns = newest if first_by_turns > first_by_tokens else first_by_turns
    gone = sorted(set(range(newest)).difference(kept))
    decisions = drop_groups([history[position] for position in gone if position < end_by_turns], turn_room.key)
    decisions += drop_groups([history[position] for position in gone if position >= end_by_turns], room.key)
    cleared, used = _clear_oldest(history, [history[position] for position in kept], room, len(unread))
    return decisions + cleared, used


def _unread_results(exchange: Group, room: Room) -> list[Result]:
    """The results that end the exchange, if they fit. The model has yet to see them, so they are not old.

    Some agents follow every result with a user message of their own, which makes it history at once.
    """
    ending = takewhile(lambda turn: turn.role is RESULT, reversed(exchange.turns))
    results = [result for turn in ending for result in turn.results]
    return results if exchange.cleared_tokens + sum(_extras(results)) <= room.size else []


def _clear_oldest(history: list[Group], kept: list[Group], room: Room, unread: int) -> tuple[list[Decision], int]:
    """Clears the hits and results of the kept exchanges until those fit the room. The last `unread` stay."""
    whole = sum([exchange.tokens for exchange in kept])
    if whole <= room.size:
        return [], whole
    least = sum([exchange.cleared_tokens for exchange in kept])
    present = [part for exchange in kept for part in exchange.clearable]
    # Strides are measured from the conversation's start, so the parts of dropped exchanges still count as distance.
    parts = present if room.stride == 1 else [part for exchange in history for part in exchange.clearable]
    extras = _extras(parts)
    first = min(first_kept(extras, room.size - least, room.stride), len(parts) - unread)
    return clear_all(parts[len(parts) - len(present) : first], room.key), least + sum(extras[first:])


def _extras(parts: Iterable[Hit | Result]) -> list[int]:
    """What clearing each would save."""
    return [part.tokens - part.cleared_tokens for part in parts]
