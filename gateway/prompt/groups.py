"""Turns that stay or go together: a user's message, or one step of what follows it."""

from collections.abc import Sequence

from msgspec import Struct

from gateway.prompt.hits import Hit
from gateway.prompt.parts import SHORTEST_STUB, Attachment, Form, Prose, even_share, shares_at_both_ends
from gateway.prompt.results import Result
from gateway.prompt.turns import ANSWER, RESULT, SYSTEM, USER, Pin, Turn

STILL_OPEN = 1 << 60  # the position of a group that has yet to come
_STUB = SHORTEST_STUB + 2  # with its ellipsis


class Exchange(Struct, gc=False):
    """The positions of a user's message and of all the steps up to its answer."""

    start: int
    end: int = STILL_OPEN


class Group(Struct, gc=False):
    """A step is its reasoning, calls and results, with any user message that interrupts the loop after them."""

    turns: list[Turn]
    exchange: Exchange
    is_opening: bool  # the user's message that begins its exchange
    results: list[Result] = []
    hits: list[Hit] = []
    tokens: int = 0
    cleared_tokens: int = 0  # with every result and hit cleared
    reasoning_tokens: int = 0  # of those: what the model thought or ran by itself, which a finished exchange can lose
    spoken_turns: int = 0  # user messages and answers
    instructs: bool = False
    is_marked: bool = False  # one of its turns has a pin or is standing
    offset: int = 0  # the prompt's tokens up to its end
    pinned_until: int = 0  # the position of the group that takes over as the question, the task or the summary
    pinned_tokens: int = 0  # of its own, in this request

    def add(self, turn: Turn) -> None:
        self.turns.append(turn)
        self.tokens += turn.tokens
        self.cleared_tokens += turn.tokens
        for result in turn.results:
            self.results.append(result)
            self.cleared_tokens -= result.tokens - result.cleared_tokens
        if turn.role is USER or turn.role is ANSWER:
            self.spoken_turns += 1
        if turn.instructs:
            self.instructs = True
        if turn.hits or turn.attachments or turn.standing or turn.pin:
            self.hits += turn.hits
            self.cleared_tokens -= sum([hit.tokens for hit in turn.hits])
            self.reasoning_tokens += sum([each.tokens for each in turn.attachments if not each.note_tokens])
            self.is_marked = self.is_marked or turn.standing or turn.pin is not None

    def stub_tokens(self) -> int:
        """The least that `shortened` can make of it."""
        saved = self.reasoning_tokens
        saved += sum([each.tokens - each.note_tokens for _, each in self._media()])
        return self.cleared_tokens - saved - sum([_own_tokens(turn) - _stub_tokens(turn) for turn in self._speakers()])

    def shortened(self, tokens: int) -> list[tuple[Turn, Form]]:
        """The forms that bring it, once cleared, down to `tokens`: its reasoning goes, and then its texts are cut.

        Media goes only as far as stubs of the texts would not fit beside it.
        """
        forms = [(turn, each.removed()) for turn in self.turns for each in turn.attachments if not each.note_tokens]
        excess = self.cleared_tokens - self.reasoning_tokens - tokens
        speakers = self._speakers()
        cuttable = sum([_own_tokens(turn) - _stub_tokens(turn) for turn in speakers])
        for turn, each in reversed(self._media()):
            if excess > cuttable:
                forms.append((turn, each.removed()))
                excess -= each.tokens - each.note_tokens
        return forms + cut_evenly(speakers, excess)

    def _speakers(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.prose and turn.role is not SYSTEM]

    def _media(self) -> list[tuple[Turn, Attachment]]:
        return [(turn, each) for turn in self.turns for each in turn.attachments if 0 < each.note_tokens < each.tokens]


def grouped(turns: Sequence[Turn], offset: int, pinned_system: set[int]) -> list[Group]:
    """`offset` is the tokens before the turns. System turns with an id() in `pinned_system` belong to no group."""
    groups: list[Group] = []
    group: Group | None = None
    exchange = Exchange(0)
    after_results = False  # whether the model has yet to speak after some
    for turn in turns:
        role = turn.role
        offset += turn.tokens
        if role is SYSTEM:
            if group is None or id(turn) in pinned_system:
                continue
        elif role is USER and not after_results:
            if group is not None:
                exchange.end = len(groups)
                exchange = Exchange(len(groups))
            groups.append(group := Group([], exchange, True))
        elif role is not USER:
            if (
                group is None
                or (after_results and role is not RESULT)
                or group.is_opening
                or ((turn.pin or group.is_marked) and _sets_summary_apart(group.turns[-1], turn))
            ):
                groups.append(group := Group([], exchange, False))
            after_results = role is RESULT
        assert group is not None
        group.add(turn)
        group.offset = offset
        if turn.call_index is not None and turn.call_index < group.turns[0].index:
            group = _join_with_call(groups, turn.call_index)
    # A prefilled answer does not make the results before it old.
    if len(groups) > 1 and not after_results and not groups[-1].results and groups[-2].turns[-1].role is RESULT:
        _join_last_two(groups)
    return groups


def _sets_summary_apart(before: Turn, turn: Turn) -> bool:
    """A summary that is an item of its own is a step, so that the answer beside it is not pinned with it."""
    if turn.pin is Pin.SUMMARY and not turn.prose:
        return before.role is ANSWER
    return before.pin is Pin.SUMMARY and not before.prose and turn.role is not RESULT


def _join_with_call(groups: list[Group], call_index: int) -> Group:
    """No step may start between a call and its result. Where an exchange does, both steps must always be sent."""
    last = groups[-1]
    position = len(groups) - 1
    while position and groups[position].turns[0].index > call_index:
        position -= 1
    if groups[position].exchange is not last.exchange or groups[position].is_opening:
        groups[position].pinned_until = last.pinned_until = STILL_OPEN
        return last
    while len(groups) > position + 1:
        _join_last_two(groups)
    return groups[-1]


def _join_last_two(groups: list[Group]) -> None:
    last = groups.pop()
    group = groups[-1]
    for turn in last.turns:
        group.add(turn)
    group.offset = last.offset
    group.pinned_until = max(group.pinned_until, last.pinned_until)


def cut_evenly(turns: Sequence[Turn], excess: int) -> list[tuple[Turn, Form]]:
    """The forms of their texts that save `excess` tokens, or as many as stubs allow."""
    if excess <= 0:
        return []
    beyond_stubs = [_own_tokens(turn) - _stub_tokens(turn) for turn in turns]
    share = even_share(beyond_stubs, max(sum(beyond_stubs) - excess, 0))
    long = [turn for turn, tokens in zip(turns, beyond_stubs, strict=True) if tokens > share]
    return [(turn, form) for turn in long for form in _cut_texts(turn.prose, _stub_tokens(turn) + share)]


def _own_tokens(turn: Turn) -> int:
    return sum([prose.tokens for prose in turn.prose])


def _stub_tokens(turn: Turn) -> int:
    """One for its first block and one for its last."""
    return min(_own_tokens(turn), _STUB * min(len(turn.prose), 2))


def _cut_texts(texts: Sequence[Prose], room: int) -> list[Form]:
    """An answer with citations comes in dozens of short blocks, of which the middle ones go.

    Each is priced alone, as it may no longer have the neighbours that it shared tokens with.
    """
    shares = shares_at_both_ends(texts, lambda prose: prose.counter.count(prose.text), room, _STUB)
    forms: list[Form | None] = []
    for number, prose in enumerate(texts):
        if number not in shares:
            forms.append(prose.removed())
        elif (share := shares[number]) is not None:
            forms.append(prose.both_ends(share))
    return list(filter(None, forms))
