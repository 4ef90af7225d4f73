"""What to do otherwise, when an upstream refuses something that the gateway added to a request."""

import re

from msgspec import Struct
from msgspec.structs import replace

from gateway.apis.complaint import CAP_NAMES, FIGURE, as_number, field_words, stated_limits
from gateway.apis.overflow import Overflow, is_about_quota

STATUSES = frozenset((400, 422))

_SHORTEST_LIMIT = 256  # no model's longest reply is shorter, so a lower figure means something else
_HIGHEST_MINIMUM = 64  # a provider's own; a higher one comes from the request, which could so lift its cap
_USEFUL_REPLY = 1024  # a window that leaves less is better met by a smaller prompt than by a smaller cap
_USUAL_CAP = 4096
_UNKNOWN_FIELD = re.compile(
    r"\bun(?:supported|known|recogni[sz]ed|expected)\b|\bextra\b|\badditional propert|\bdeprecated\b|\binstead\b"
    r"|(?:\bnot|nt) (?:\w+ )?(?:support|allow|permit|accept|recogni[sz]|find)|\bno such\b|不支持"
)
_TOO_HIGH = re.compile(r"\btoo (?:large|high|big|many)\b|\bexceed|\babove\b|\brange\b|\bless than\b")
_INVALID = re.compile(r"\b(?:invalid(?! request)|not valid|illegal|incorrect|must|should)\b|非法")
_TOO_LOW = re.compile(
    r"\b(?:must|should) be (?:greater|more|larger|higher)\b|\bat least\b|>=|\bminimum\b|\btoo (?:small|low)\b"
    r"|\b(?:increase|raise|higher|reached)\b"
)
_WINDOW_WORDS = re.compile(r"context|model len|total")
_BELOW = re.compile(r"less than(?! or equal)")


class Mends(Struct, frozen=True, gc=False, omit_defaults=True):
    """What is known of one model at one upstream. It binds only what the gateway adds."""

    refused: frozenset[str] = frozenset()  # fields, as words, so that their spelling does not matter
    longest_reply: int | None = None
    shortest_reply: int | None = None
    stated_window: int | None = None  # the model's, as an error gave it
    uncapped: bool = False  # no cap is known to pass, so none is added
    overflowed: bool = False  # the same, but only beside the prompt of this request

    def refuses(self, field: str) -> bool:
        return bool(self.refused) and field_words(field) in self.refused

    def cap_beside(self, cap: int, taken: int, listed_window: int | None) -> int | None:
        """The cap to add in place of `cap`, where the prompt and the safety margin take `taken` tokens.

        There is none where the window is all but full, as the upstream then ends the reply by its own count.
        """
        if self.uncapped or self.overflowed:
            return None
        if longest := self.longest_reply:
            # Some servers give their window as their longest reply. Allowing for that costs a short prompt little.
            cap = min(cap, longest - taken if taken <= longest // 4 else longest)
        if window := self.stated_window or listed_window:
            if window - taken < min(cap, _USEFUL_REPLY):
                return None
            cap = min(cap, window - taken)
        return max(cap, self.shortest_reply or 0)


NO_MENDS = Mends()


class Added(Struct, frozen=True, gc=False):
    """What the gateway put into a request, and the client did not."""

    fields: tuple[str, ...] = ()  # that the request can do without
    cap: int | None = None
    cap_field: str | None = None  # where the gateway chose it
    has_other_cap_field: bool = False

    @property
    def is_any(self) -> bool:
        return bool(self.fields or self.cap or self.cap_field)


NOTHING_ADDED = Added()


def mended(mends: Mends, added: Added, complaint: str) -> Mends:
    """Equal to `mends`, unless the complaint names something that was added."""
    if is_about_quota(complaint):
        return mends
    if named := {words for field in added.fields if (words := field_words(field)) in complaint}:
        mends = replace(mends, refused=mends.refused | named)
    field = field_words(added.cap_field) if added.cap_field else None
    if not (CAP_NAMES.search(complaint) or (field and field in complaint)):
        return mends
    if added.cap and (sized := _with_stated_size(mends, added.cap, complaint)):
        return sized
    if _UNKNOWN_FIELD.search(complaint) and not _TOO_HIGH.search(complaint):
        if not field:
            return mends
        if field in complaint and added.has_other_cap_field:
            return replace(mends, refused=mends.refused | {field})
    # Without the cap the request is the client's own again. But one that is too low is what the budget is for.
    is_refused = any(sign.search(complaint) for sign in (_UNKNOWN_FIELD, _TOO_HIGH, _INVALID))
    return replace(mends, uncapped=True) if added.cap and is_refused and not _TOO_LOW.search(complaint) else mends


def mended_overflow(mends: Mends, overflow: Overflow, prompt: int, cap: int) -> Mends:
    """For a prompt that overflowed beside the added `cap`. Equal to `mends` if the prompt alone is too long."""
    room = _room(overflow, prompt, cap)
    # An error's count may include the cap, so it settles nothing unless the gateway's own agrees.
    is_sure = overflow.excess or (overflow.count and max(prompt, overflow.count - cap) >= (overflow.limit or 0))
    if room is not None and room <= 0 and is_sure:
        return mends
    # The gateway can work out a cap only from a window that is news to it, and a count that is not too low.
    window = overflow.limit or mends.stated_window
    can_size = window is not None and window != mends.stated_window and room is not None and room + prompt >= window
    return replace(mends, stated_window=window, overflowed=not can_size)


def is_caps_fault(overflow: Overflow, prompt: int, cap: int) -> bool:
    """Whether the added cap should give way before the prompt does."""
    room = _room(overflow, prompt, cap)
    return cap > max(prompt // 4, _USUAL_CAP) if room is None else room >= min(cap, _USEFUL_REPLY)


def _room(overflow: Overflow, prompt: int, cap: int) -> int | None:
    """What the window leaves for a reply, as far as the error tells."""
    count, limit = overflow.count, overflow.limit
    if overflow.excess:
        return cap - overflow.excess
    if limit is None:
        return None
    if count is None:
        return limit - prompt if prompt + cap > limit else None
    is_with_cap = count > max(limit, cap) and cap > prompt
    return limit - (count - cap if is_with_cap else count)


def _with_stated_size(mends: Mends, cap: int, complaint: str) -> Mends | None:
    limits = [
        (figure - 1 if "(exclusive)" in complaint or _BELOW.search(words) else figure, words)
        for figure, words in stated_limits(complaint)
    ]
    if below := [each for each in limits if _SHORTEST_LIMIT <= each[0] < cap]:
        limit, words = max(below)
        return (
            replace(mends, stated_window=limit) if _WINDOW_WORDS.search(words) else replace(mends, longest_reply=limit)
        )
    above = [figure for each in re.findall(FIGURE, complaint) if cap < (figure := as_number(each)) <= _HIGHEST_MINIMUM]
    return replace(mends, shortest_reply=max(above)) if above and _TOO_LOW.search(complaint) else None
