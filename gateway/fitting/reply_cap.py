"""The reply cap: set to its ceiling when absent, lowered when higher, and kept when lower."""

from msgspec import Struct

from gateway import wire
from gateway.apis.base.api import Dialect, amount
from gateway.config.budget import Budget
from gateway.edits import Edit, Put, Remove
from gateway.errors import BadRequest
from gateway.tokens.families import Family
from gateway.wire import Json


class Cap(Struct, gc=False):
    tokens: int | None  # the longest reply that the upstream may now give
    edits: list[Edit]
    ends_thinking: list[Edit]  # where the cap is too low to hold any thinking budget


def cap_reply(body: Json, dialect: Dialect, budget: Budget, family: Family, window_left: int | None) -> Cap:
    """`window_left` is what the model's window holds beside the prompt."""
    ceiling = budget.response_max_tokens
    if ceiling is not None and dialect.reasons(body, family):
        ceiling = None if budget.reasoning_max_tokens is None else ceiling + budget.reasoning_max_tokens
    # A window alone adds no cap: one above the model's longest reply would break a working request.
    adds = ceiling is not None
    if window_left is not None:
        ceiling = window_left if ceiling is None else min(ceiling, window_left)
    if ceiling is not None:
        ceiling = max(ceiling, dialect.least_cap, 1)
    added = min(ceiling, family.max_output or ceiling) if adds and ceiling else None

    edits: list[Edit] = []
    asked = {
        field: _asked(body, field, dialect, ceiling) for field in dialect.cap_fields if body.get(field) is not None
    }
    if budget.response_field in dialect.cap_fields and (strays := asked.keys() - {budget.response_field}):
        edits += [Remove((field,)) for field in strays]
        asked = {budget.response_field: min((cap for cap in asked.values() if cap is not None), default=None)}
    elif not asked:
        obeyed = budget.response_field in dialect.cap_fields
        asked = {budget.response_field if obeyed else dialect.default_cap_field(family): None}
    asked |= {field: _asked(body, field, dialect, ceiling) for field in dialect.extra_cap_fields if field in body}

    caps = []
    for field, wanted in asked.items():
        cap = added if wanted is None else wanted if ceiling is None else min(wanted, ceiling)
        if cap is not None:
            caps.append(cap)
            if cap != wire.number(body.get(field)):
                edits.append(Put((field,), cap))
    thinking = _thinking_under(body, dialect, min(caps), budget.response_max_tokens or 1) if edits and caps else []
    return Cap(max(caps, default=None), edits + thinking, [edit for edit in thinking if type(edit) is Remove])


def clients_cap(body: Json, dialect: Dialect) -> int | None:
    """The longest reply that the request allows as it stands."""
    fields = (*dialect.cap_fields, *dialect.extra_cap_fields)
    caps = [_asked(body, field, dialect, None) for field in fields if field in body]
    return max((cap for cap in caps if cap is not None), default=None)


def _asked(body: Json, field: str, dialect: Dialect, ceiling: int | None) -> int | None:
    """The client's cap, or None where its value means "no cap"."""
    number = wire.number(body[field])
    if number is None and body[field] is not None and ceiling is not None:
        raise BadRequest(f"`{field}` must be a number")
    if number is None or not number >= min(dialect.least_cap, 1):
        return None
    return int(min(number, 1 << 62))


def _thinking_under(body: Json, dialect: Dialect, cap: int, reserve: int) -> list[Edit]:
    edits: list[Edit] = []
    lowered = max(cap - reserve, dialect.least_thinking_budget)
    for holder, field in dialect.thinking_budgets:
        if not (asked := amount(body, holder, field)) or (asked <= lowered and asked < cap):
            continue
        if lowered < cap:
            edits.append(Put((holder, field), lowered))
        else:  # a cap this low holds no budget at all, so the request goes without thinking
            edits += map(Remove, [(holder,), *dialect.thinking_dependents(body)])
    return edits
