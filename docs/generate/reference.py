"""The tables of keys in docs/config.md."""

from typing import Any

from docs.generate.schema import Schema
from gateway.config.models import Config

_HEADINGS = {
    "Config": "Top level",
    "Server": "Server",
    "UpstreamConfig": "Upstream",
    "BudgetKeys": "Budget",
    "PriceConfig": "Price",
    "TenantConfig": "Tenant",
    "Quota": "Quota",
    "Capture": "Capture",
    "Rule": "Layout rule",
    "PinRule": "Pin rule",
}
_TYPES = {"integer": "whole number", "number": "number", "string": "text", "boolean": "`true`, `false`"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤"}


def key_reference() -> str:
    top = Config.model_json_schema()
    models = {"Config": top, **top["$defs"]}
    # Sorting by the headings fails on a model that has none, so none is left out in silence.
    return "".join(_section(_HEADINGS[name], models[name]) for name in sorted(models, key=list(_HEADINGS).index))


def _section(heading: str, model: Schema) -> str:
    lines = ["", f"## {heading}", ""]
    if "description" in model:
        lines += [_one_line(model["description"]), ""]
    lines += ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
    for name, key in model["properties"].items():
        default = "required" if name in model.get("required", ()) else _default(key.get("default"))
        lines.append(f"| `{name}` | {_value(key)} | {default} | {_one_line(key['description'])} |")
    return "\n".join(lines) + "\n"


def _value(key: Schema) -> str:
    if "$ref" in key:
        heading = _HEADINGS[key["$ref"].rpartition("/")[2]].lower()
        return f"[{heading}](#{heading.replace(' ', '-')})"
    if "anyOf" in key:
        return " or ".join(_value(option) for option in key["anyOf"] if option.get("type") != "null")
    if "enum" in key:
        return ", ".join(f"`{word}`" for word in key["enum"])
    if key["type"] == "array":
        return f"list of {_value(key['items'])}"
    if key["type"] == "object":
        return f"{_value(key['additionalProperties'])} by name"
    bounds = ", ".join(f"{sign} {key[bound]:g}" for bound, sign in _BOUNDS.items() if bound in key)
    return f"{_TYPES[key['type']]} {bounds}".strip()


def _default(value: Any) -> str:
    if value is None or value == [] or isinstance(value, dict):
        return ""
    return f"`[{', '.join(value)}]`" if isinstance(value, list) else f"`{str(value).lower()}`"


def _one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")
