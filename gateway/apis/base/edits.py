"""Edits to a request's JSON, made the same way for every API and never in place."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from gateway.wire import Json

Path = tuple[str | int, ...]


class Put(Struct, frozen=True, gc=False):
    """Sets a value, and makes any object that is missing on the way to it."""

    path: Path
    value: Any


class Remove(Struct, frozen=True, gc=False):
    path: Path


class Insert(Struct, frozen=True, gc=False):
    """Adds `value` to a list, before the element at `path`."""

    path: Path
    value: Any


class Move(Struct, frozen=True, gc=False):
    """Moves an element of a list before the one at the index `before`, or to the end."""

    path: Path
    before: int


Edit = Put | Remove | Insert | Move
RepairEdits = Mapping[str, Sequence[Edit]]  # by the name of the repair that they make


class Repair(Struct, frozen=True):
    """A change that no limit asked for, but without which the request would be refused or mean something else."""

    name: str
    paths: tuple[str, ...]  # JSON pointers into the request as received


class Draft(Struct, frozen=True):
    """A request on its way out, with the repairs made to it so far."""

    request: Json
    repairs: tuple[Repair, ...] = ()
    headers: Mapping[str, str] = {}  # to add to the request's own

    def edited(self, edits: Sequence[Edit], repairs: RepairEdits) -> Draft:
        """Every edit to a request is made here, so none that is a repair can go unreported."""
        made = self.repairs
        for name, needed in repairs.items():
            if needed:
                edits = [*edits, *needed]
                made += (Repair(name, tuple(dict.fromkeys(pointer(edit.path) for edit in needed))),)
        return Draft(_edited(self.request, edits), made, self.headers) if edits else self


def value_at(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


def pointer(path: Path) -> str:
    return "".join(f"/{key}" for key in path)


def _edited(request: Json, edits: Iterable[Edit]) -> Json:
    """All paths are those of the original. Only the containers on the way to an edit are copied."""
    copies: dict[Path, Any] = {(): request.copy()}
    by_container: defaultdict[Path, list[Edit]] = defaultdict(list)
    for edit in edits:
        if type(edit) is Put:
            _copy_at(copies, edit.path[:-1])[edit.path[-1]] = edit.value
        else:
            by_container[edit.path[:-1]].append(edit)
    # Elements shift, so every container is found before any of them moves.
    for container, its_edits in [(_copy_at(copies, path), each) for path, each in by_container.items()]:
        _rearrange(container, its_edits)
    edited: Json = copies[()]
    return edited


def _copy_at(copies: dict[Path, Any], path: Path) -> Any:
    """The container at `path`, copied the first time that it is asked for."""
    container = copies.get(path)
    if container is None:
        above, key = path[:-1], path[-1]
        outer = copies.get(above) or _copy_at(copies, above)
        inner = outer[key] if type(key) is int else outer.get(key)
        container = copies[path] = outer[key] = {} if inner is None else inner.copy()
    return container


def _rearrange(container: Any, edits: list[Edit]) -> None:
    removed = set()
    added: defaultdict[object, list[Any]] = defaultdict(list)
    for edit in edits:
        if type(edit) is Insert:
            added[edit.path[-1]].append(edit.value)
            continue
        removed.add(edit.path[-1])
        if type(edit) is Move:
            added[edit.before].append(container[edit.path[-1]])
    if isinstance(container, dict):
        for key in removed:
            del container[key]
    elif not added:
        container[:] = [element for index, element in enumerate(container) if index not in removed]
    else:
        elements: list[Any] = []
        for index, element in enumerate(container):
            elements += added.get(index, ())
            if index not in removed:
                elements.append(element)
        container[:] = elements + added[len(container)]
