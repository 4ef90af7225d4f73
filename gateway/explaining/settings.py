"""Which layer of the config decides each key, and changed keys as YAML for those layers."""

from collections.abc import Sequence
from typing import Any

import yaml
from pydantic import BaseModel

from gateway.config.budget import Budget
from gateway.config.layers import Layer


def deciding(layers: Sequence[Layer], key: str) -> Layer | None:
    """None where the key has its default."""
    return next((layer for layer in reversed(layers) if key in layer.keys.model_fields_set), None)


def as_yaml(budget: Budget, keys: Sequence[str], layers: Sequence[Layer]) -> str:
    """The budget's values of `keys`, each in the one of these layers that decides it, or else in the first."""
    tree: dict[str, Any] = {}
    homes = {key: deciding(layers, key) or layers[0] for key in keys}
    for layer in layers:
        for key in [key for key in keys if homes[key] is layer]:
            section = tree
            for name in layer.path:
                section = section.setdefault(name, {})
            section[key] = _plain(getattr(budget, key))
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True) if tree else ""


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return value.model_dump(mode="json", exclude_defaults=True) if isinstance(value, BaseModel) else value
