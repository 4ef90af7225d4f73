"""The memory room: whole exchanges, newest first, and then their old hits and tool results."""

from collections.abc import Sequence
from itertools import takewhile

from gateway.allocate.eviction import clear, drop_group, spare_tokens
from gateway.allocate.last_exchange import cut_exchange
from gateway.allocate.limits import Limits, Room, first_kept
from gateway.allocate.plan import Decision
from gateway.allocate.relevance.recall import recall
from gateway.prompt.arrange import Group, Prompt
from gateway.prompt.parts import Result, Role


def fill_memory(prompt: Prompt, room: Room, limits: Limits) -> tuple[list[Decision], int]:
    """The decisions on the history, and the tokens that it then takes."""
    history = prompt.history
    whole = sum([exchange.tokens for exchange in history])
    spoken = [exchange.spoken for exchange in history]
    if not history or (whole <= room.tokens and max(sum(spoken), 1) <= limits.window):
        return [], whole

    window, newest = limits.window_room(), len(history) - 1
    if max(spoken[newest], 1) > window.tokens:  # a window of 0 keeps none, not even tool traffic
        return _drop(history, window.key), 0
    if history[newest].bare > room.tokens:
        decisions, used = cut_exchange(history[newest], room)
        return _drop(history[:newest], room.key) + decisions, used

    unread = _unread(history[newest], room)
    left = room.tokens - sum(map(spare_tokens, unread))
    # A step may be longer than an exchange, but it never takes the newest one.
    in_window = min(first_kept(spoken, window.tokens, window.stride), newest)
    in_room = min(first_kept([exchange.bare for exchange in history], left, room.stride), newest)
    kept: Sequence[int] = range(max(in_window, in_room), len(history))
    if limits.recall_history and kept[0] > 0:
        kept = recall(history, prompt.question_text(), left, window.tokens)

    decisions = []
    for position in sorted(set(range(newest)).difference(kept)):
        # What gave way to a recalled exchange went for the tighter limit.
        by_window = position < in_window or in_window > in_room
        decisions += drop_group(history[position], window.key if by_window else room.key)
    cleared, used = _refill(history, [history[position] for position in kept], room, len(unread))
    return decisions + cleared, used


def _drop(exchanges: Sequence[Group], reason: str) -> list[Decision]:
    return [decision for exchange in exchanges for decision in drop_group(exchange, reason)]


def _unread(exchange: Group, room: Room) -> list[Result]:
    """The results that end the exchange, if they fit. The model has yet to see them, so they are not old.

    Some agents follow every result with a user message of their own, which makes it history at once.
    """
    ending = takewhile(lambda turn: turn.role is Role.RESULT, reversed(exchange.turns))
    results = [result for turn in ending for result in turn.results]
    return results if exchange.bare + sum(map(spare_tokens, results)) <= room.tokens else []


def _refill(history: list[Group], kept: list[Group], room: Room, unread: int) -> tuple[list[Decision], int]:
    """Gives the room that the kept exchanges leave to their hits and results, newest first. The last `unread` stay."""
    whole = sum([exchange.tokens for exchange in kept])
    if whole <= room.tokens:
        return [], whole
    bare = sum([exchange.bare for exchange in kept])
    present = [part for exchange in kept for part in exchange.clearable]
    # Steps are measured from the conversation's start, so the parts of dropped exchanges still count as distance.
    parts = present if room.stride == 1 else [part for exchange in history for part in exchange.clearable]
    extras = [spare_tokens(part) for part in parts]
    first = min(first_kept(extras, room.tokens - bare, room.stride), len(parts) - unread)
    return clear(parts[len(parts) - len(present) : first], room.key), bare + sum(extras[first:])
