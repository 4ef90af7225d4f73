"""A limit on prompt plus cap that an upstream's overflow error revealed."""

import math

from msgspec import Struct

from gateway.apis.overflow import Overflow
from gateway.config.budget import Budget

_GUESSED_SHARE = 0.75  # of what was sent, when the error gives no figure to go by
_LARGEST_RESERVE = 4096  # for a budget that sets none


class Window(Struct, frozen=True):
    prompt_limit: int  # in the gateway's counts
    tokens: int | None = None  # for prompt and cap, in the upstream's counts and less the safety margin
    ratio: float = 1  # the upstream's count for each token of the gateway's
    # Where the error names no limit:
    cap: int | None = None
    worth_trying: int = 0  # the largest prompt that may pass, if `prompt_limit` cannot be reached

    def left_beside(self, prompt: int) -> int | None:
        return self.cap if self.tokens is None else self.tokens - math.ceil(prompt * self.ratio)


def revealed_window(overflow: Overflow, budget: Budget, sent: int, cap: int | None) -> Window:
    """`sent` and `cap` are those of the request that overflowed."""
    guess = int(sent * _GUESSED_SHARE)
    safety = budget.prompt_safety_tokens or 0
    if overflow.limit is None:
        stated = sent - safety - overflow.excess if overflow.excess else 0
        lowered = max(int(cap * _GUESSED_SHARE), budget.response_max_tokens or _LARGEST_RESERVE) if cap else None
        limit = min(guess, stated) if stated > 0 else guess
        return Window(limit, cap=lowered, worth_trying=sent - (overflow.excess or 1))
    tokens = overflow.limit - min(safety, overflow.limit // 2)
    reserve = budget.response_max_tokens or min(overflow.limit // 4, _LARGEST_RESERVE)
    reserve = min(reserve, cap or reserve, tokens // 2)
    if overflow.count is not None:
        ratio = overflow.count / max(sent, 1)
    elif sent + (cap or 0) > overflow.limit:
        ratio = 1
    else:
        # By the gateway's count the request fitted, so the upstream counts higher by an unknown factor.
        ratio = max(overflow.limit - (cap or 0), 1) / max(guess, 1)
    return Window(int((tokens - reserve) / ratio), tokens, ratio)
