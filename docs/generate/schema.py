"""The JSON Schema for editors.

pydantic describes a value as it is after its validators. An editor sees it before them, so the schema is widened by
the spellings that each validator takes.
"""

import re
from collections.abc import Callable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from gateway.config.models import Config
from gateway.config.values import DOLLARS, Section
from gateway.layouts import PRESETS

Schema = dict[str, Any]

_NULL = {"type": "null"}


def editor_schema() -> Schema:
    schema = Config.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_AsWritten)
    definitions = schema.pop("$defs")
    # Draft 7 is the one that editors know best. An empty section is allowed, but not an empty file.
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "gateway config", "type": "object"}
    return head | schema | head | {"definitions": definitions}


def _either(*schemas: Schema) -> Schema:
    return {"anyOf": [option for schema in schemas for option in schema.get("anyOf", [schema])]}


def _text(pattern: str) -> Schema:
    return {"type": "string", "pattern": rf"^\s*({pattern})\s*$"}


def _in_any_case(*words: str) -> Schema:
    """JSON Schema's patterns have no flags."""
    return _text(re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", "|".join(words)))


def _one_or_many(array: Schema) -> Schema:
    return _either(array, array["items"], _NULL)


def _layouts(array: Schema) -> Schema:
    rules = [option for option in array["items"]["anyOf"] if "$ref" in option]
    return _one_or_many(array | {"items": _either({"enum": list(PRESETS)}, _in_any_case(*PRESETS), *rules)})


# By the name of the validator.
_SPELLINGS: dict[str, Callable[[Schema], Schema]] = {
    "as_list": _one_or_many,
    "_known_presets": _layouts,
    "_whole_number": lambda number: _either(number, _text("[0-9]+|[0-9]{1,3}([,_ \xa0\u202f][0-9]{3})+")),
    "_dollars": lambda number: _either(number, _text(DOLLARS)),
    "_percentage": lambda number: _either(number, _text(r"[0-9.]+\s*%?")),
    "_word": lambda words: _either(words, _in_any_case(*words["enum"])),
    "_yaml_reads_off_as_false": lambda mode: _either(mode, {"const": False}),
    "_sha256": lambda _: _text("[0-9a-fA-F]{64}"),
    "_address": lambda _: _text("[^/]+:[0-9]{1,5}"),
}


class _AsWritten(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> Schema:
        checked = super().function_before_schema(schema)
        widen = _SPELLINGS.get(schema["function"]["function"].__name__)
        return widen(checked) if widen else checked

    def bool_schema(self, schema: Any) -> Schema:
        """Editors read YAML 1.2, in which these are strings."""
        return _either(super().bool_schema(schema), _in_any_case("yes", "no", "on", "off", "true", "false"))

    def float_schema(self, schema: Any) -> Schema:
        return _either(super().float_schema(schema), _text(r"[0-9_]*\.?[0-9]+([eE][-+]?[0-9]+)?"))

    def dict_schema(self, schema: Any) -> Schema:
        return super().dict_schema(schema) | {"type": ["object", "null"]}

    def model_schema(self, schema: Any) -> Schema:
        model = super().model_schema(schema)
        model["title"] = model["title"].removesuffix("Config")  # editors show it
        if issubclass(schema["cls"], Section) and "required" not in model:
            model["type"] = ["object", "null"]
        for key in model["properties"].values():
            if "description" in key:
                key["description"] = " ".join(key["description"].split())
            if isinstance(key.get("default"), dict):
                del key["default"]  # an editor would paste it in, and its nulls would lift the limits of lower layers
        return model

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value
