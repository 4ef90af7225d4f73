"""The simplest parts of a prompt, and the forms in which any part can be sent."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from msgspec import Struct

from gateway.tokens.counter import Counter

PartId = tuple[str | int, ...]

SHORTEST_STUB = 32  # tokens of text; less says nothing
ELLIPSIS = "..."
OMITTED = "(omitted)"  # the note in the place of something that may not simply vanish


class Part(Struct, gc=False):
    """Anything that has a price. A block that is nothing more than this cannot be made smaller."""

    id: PartId  # where it stood in the request as received, so it is the same on every replica
    tokens: int


class Change(Struct, frozen=True, gc=False):
    """A part reads `text` from now on, or is gone where that is None."""

    part: Part
    text: str | None


class Form(Struct, frozen=True, gc=False):
    """A part as it could be sent: what it would cost, and the changes to it, or to parts inside it, that make it so."""

    part: Part
    tokens: int
    changes: Sequence[Change]


class Prose(Part, gc=False):
    """A string of a message. The hits in it are parts of their own, and not in `tokens`."""

    text: str  # without its hits
    whole: str  # with them
    counter: Counter

    def both_ends(self, room: int) -> Form | None:
        """A request or a verdict often comes last."""

        def attempt(tokens: int) -> Form:
            text = f" {ELLIPSIS} ".join(self.counter.both_ends(self.text, tokens, tokens // 2, self.tokens))
            return Form(self, self.counter.count(text), (Change(self, text),))

        return first_fitting(room, room - 2, attempt, 1)

    def removed(self) -> Form:
        return Form(self, 0, (Change(self, None),))


class Attachment(Part, gc=False):
    """What cannot be cut, but a message is valid without, such as an image or finished reasoning."""

    note_tokens: int = 0  # of the note that takes its place, where it needs one
    further_ids: Sequence[PartId] = ()  # where it is several blocks, which must go together

    def removed(self) -> Form:
        return Form(self, self.note_tokens, (Change(self, OMITTED if self.note_tokens else None),))


def changes_in(forms: Sequence[Form]) -> list[Change]:
    return [change for form in forms for change in form.changes]


class _Priced(Protocol):
    @property
    def tokens(self) -> int: ...


def first_fitting[P: _Priced](room: int, target: int, attempt: Callable[[int], P | None], least: int = 0) -> P | None:
    """The first attempt that fits the room, with ever lower targets down to `least`.

    Tokens merge differently at a cut, so a text that was cut to a number of tokens may cost a few more.
    """
    lowering = 0
    while target >= least and (form := attempt(target)) is not None:
        if form.tokens <= room:
            return form
        lowering = max(2 * lowering, 1, (form.tokens - room) * target // form.tokens)
        target = max(target - lowering, least) if target > least else least - 1
    return None


def even_share(sizes: list[int], room: int) -> int:
    """The most that each may take, when those that need less leave the rest to the others."""
    waiting = len(sizes)
    for size in sorted(sizes):
        if size * waiting > room:
            return room // waiting
        room, waiting = room - size, waiting - 1
    return max(sizes, default=0)


def from_both_ends(length: int) -> Iterator[int]:
    """The first index, the last, the second, and so on."""
    return (length - 1 - number // 2 if number % 2 else number // 2 for number in range(length))


def shares_at_both_ends[T](
    items: Sequence[T], size: Callable[[T], int], room: int, least: int
) -> dict[int, int | None]:
    """The first and last items that the room holds, by index: None for a whole one, or else what it must be cut to.

    At most two are cut, and to no less than `least`, as many scraps say less than two good pieces.
    """
    sizes: dict[int, int] = {}
    needed = 0
    for index in from_both_ends(len(items)):
        its_size = size(items[index])
        needed += min(its_size, max(room // 2, least))
        if needed > room:
            # What is left beside whole items is still worth the ends of one more.
            if room - sum(sizes.values()) >= least:
                return {**dict.fromkeys(sizes), index: room - sum(sizes.values())}
            break
        sizes[index] = its_size
    share = even_share(list(sizes.values()), room)
    return {index: None if its_size <= share else share for index, its_size in sizes.items()}
