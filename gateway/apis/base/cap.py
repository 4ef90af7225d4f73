"""The reply cap in a request: set when absent, lowered when higher than its ceiling, and kept when lower."""

from typing import Any, ClassVar

from msgspec import Struct

from gateway import wire
from gateway.apis.base.edits import Draft, Edit, Path, Put, Remove, RepairEdits
from gateway.apis.complaint import field_words
from gateway.errors import BadRequest
from gateway.tokens.families import Family
from gateway.wire import Json, amount, dig

_THINKING_REMOVED = "thinking_removed"


class Ceiling(Struct, frozen=True, gc=False):
    """What a budget asks of a request's cap."""

    tokens: int | None  # a higher cap is lowered to this
    default: int | None  # for a request that has no cap
    reserve: int  # that a thinking budget must leave of the cap
    obeyed_field: str  # the only one that the upstream obeys, if the API has one of this name
    family: Family
    refused: frozenset[str] = frozenset()  # fields that the upstream does not take, as words

    def refuses(self, path: Path) -> bool:
        return bool(self.refused) and field_words(str(path[-1])) in self.refused


class Capping(Struct, frozen=True, gc=False):
    """What became of a request's cap."""

    tokens: int | None = None  # the longest reply that the upstream may now write
    added: int | None = None  # the size, where the client gave none
    field: str | None = None  # its name, where the client did not choose it
    has_other_field: bool = False  # to try, should the upstream refuse that one


class CapFields:
    """Where an API keeps its cap, and the settings that must stay under it."""

    paths: ClassVar[tuple[Path, ...]]  # alternative places, the usual one first
    extra_paths: ClassVar[tuple[Path, ...]] = ()  # that some servers obey before those
    least: ClassVar[int] = 1
    thinking_budgets: ClassVar[tuple[Path, ...]] = ()
    least_thinking_budget: ClassVar[int] = 1024  # Anthropic's, which the others pass on

    def default_path(self, body: Json, family: Family) -> Path:
        return self.paths[0]

    def setting(self, holder: Json, path: Path) -> Any:
        """A cap or a thinking budget, as the upstream reads it."""
        return dig(holder, *path)

    def attempts(self, body: Json) -> list[tuple[Path, Json]]:
        """Objects that stand for further attempts at the reply, whose own cap and thinking replace the request's."""
        return []

    def needs_thinking(self, body: Json) -> list[Path]:
        """The settings that are refused in a request that does not think."""
        return []

    def clients_cap(self, body: Json) -> int | None:
        """The longest reply that the request allows as it stands."""
        holders = [body, *(attempt for _, attempt in self.attempts(body))]
        caps = [self._asked(holder, path, None) for holder in holders for path in (*self.paths, *self.extra_paths)]
        return max((cap for cap in caps if cap is not None), default=None)

    def capped(self, draft: Draft, ceiling: Ceiling) -> tuple[Draft, Capping]:
        """Raises BadRequest."""
        capping, edits, repairs = self._edits(draft.request, ceiling)
        return draft.edited(edits, repairs), capping

    def without_thinking(self, draft: Draft, ceiling: Ceiling) -> Draft:
        """The draft itself, unless its cap would be too low for any thinking budget. Raises BadRequest."""
        if not any([amount(self.setting(draft.request, path)) for path in self.thinking_budgets]):
            return draft
        _, _, repairs = self._edits(draft.request, ceiling)
        return draft.edited((), {_THINKING_REMOVED: repairs.get(_THINKING_REMOVED, ())})

    def _edits(self, body: Json, ceiling: Ceiling) -> tuple[Capping, list[Edit], RepairEdits]:
        asked = {path: self._asked(body, path, ceiling.tokens) for path in self.paths if dig(body, *path) is not None}
        usable = [path for path in self.paths if not ceiling.refuses(path)] if ceiling.refused else self.paths
        obeyed = next((path for path in usable if path[-1] == ceiling.obeyed_field), None)
        moved: list[Edit] = [Remove(path) for path in asked if obeyed and path != obeyed]
        field = None
        if usable and (moved or not asked):
            lowest = min((cap for cap in asked.values() if cap is not None), default=None)
            path = obeyed or self.default_path(body, ceiling.family)
            path = usable[0] if ceiling.refuses(path) else path
            field = None if path in asked else str(path[-1])
            asked = {path: lowest}
        added = ceiling.default if None in asked.values() else None
        if added is None and None in asked.values():
            field = None
        asked |= {path: self._asked(body, path, ceiling.tokens) for path in self.extra_paths if _holds(body, path)}

        caps: list[int] = []
        edits: list[Edit] = []
        for path, wanted in asked.items():
            cap = ceiling.default if wanted is None else min(wanted, ceiling.tokens or wanted)
            if cap is not None:
                caps.append(cap)
                if not isinstance(dig(body, *path[:-1]), dict | None):
                    raise BadRequest(f"`{_dotted(path[:-1])}` must be an object")
                if cap != wire.number(self.setting(body, path)):
                    edits.append(Put(path, cap))
        lowered_to = min(caps) if caps and (edits or moved) else None
        repairs = {"cap_moved": moved, **self._thinking_under(body, (), lowered_to, ceiling.reserve)}
        for at, attempt in self.attempts(body):
            cap, its_lowered_to = self._asked(attempt, self.paths[0], ceiling.tokens), lowered_to
            if cap is not None:
                its_lowered_to = ceiling.tokens if cap > (ceiling.tokens or cap) else None
                caps.append(its_lowered_to or cap)
                edits += [Put((*at, *self.paths[0]), its_lowered_to)] if its_lowered_to else []
            for name, needed in self._thinking_under(attempt, at, its_lowered_to, ceiling.reserve).items():
                repairs[name] = [*repairs.get(name, ()), *needed]
        has_other_field = len({field_words(str(path[-1])) for path in usable}) > 1 if field else False
        return Capping(max(caps, default=None), added, field, has_other_field), edits, repairs

    def _asked(self, body: Json, path: Path, ceiling: int | None) -> int | None:
        """The client's cap, or None where its value means "no cap"."""
        value = self.setting(body, path)
        number = wire.number(value)
        if number is None and value is not None and ceiling is not None:
            raise BadRequest(f"`{_dotted(path)}` must be a number")
        if number is None or not number >= min(self.least, 1):
            return None
        return int(min(number, 1 << 62))

    def _thinking_under(self, holder: Json, at: Path, cap: int | None, reserve: int) -> dict[str, list[Edit]]:
        """`holder` is the request or an attempt, at the path `at`. `cap` is None where the gateway left it alone."""
        budgets = {path: tokens for path in self.thinking_budgets if (tokens := amount(self.setting(holder, path)))}
        if cap is None or not budgets:
            return {}
        lowered = max(cap - reserve, self.least_thinking_budget)
        too_high = [(*at, *path) for path, tokens in budgets.items() if tokens > lowered or tokens >= cap]
        if not too_high:
            return {}
        if lowered < cap:
            return {"thinking_budget_lowered": [Put(path, lowered) for path in too_high]}
        # A cap this low holds no budget at all, so the request goes without thinking.
        return {_THINKING_REMOVED: [*map(Remove, [*(path[:-1] for path in too_high), *self.needs_thinking(holder)])]}


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _holds(body: Json, path: Path) -> bool:
    """Even if the value there is null."""
    return isinstance(holder := dig(body, *path[:-1]), dict) and path[-1] in holder
