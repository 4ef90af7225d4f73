"""From a file to a checked config. A mistake names the file, the key and the fix."""

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gateway.config import yaml_file
from gateway.config.budget import BudgetKeys
from gateway.config.capture import Capture
from gateway.config.layers import all_budgets
from gateway.config.models import DEFAULT, Config, PriceConfig, Quota, Server, TenantConfig, UpstreamConfig
from gateway.errors import ConfigError
from gateway.layouts import PinRule, Rule

_SECTIONS: dict[str, type[BaseModel]] = {
    "the top level": Config,
    "server": Server,
    "an upstream": UpstreamConfig,
    "chat": BudgetKeys,
    "a pattern of prices": PriceConfig,
    "a tenant": TenantConfig,
    "a tenant's quota": Quota,
    "a tenant's capture": Capture,
    "a rule of layouts": Rule,
    "a rule of pin": PinRule,
}
_SHOWN_MISTAKES = 5
# What is shown of an unknown key that may hold a secret: one that runs into its value, or is longer than any real one.
_KEY_START = re.compile(r"(?s)^([\w.-]{0,31}[:=]|.{4}(?=.{28})).+")
_NO_BREAK_SPACE = "replace the no-break spaces with plain ones"
_YAML_HINTS = {
    rb"\t": "indent with spaces, not tabs",
    rb"\xc2\xa0": _NO_BREAK_SPACE,
    rb"```": "remove the Markdown fence",
    rb"(?m)^ *\*\S*:": 'put a pattern that starts with * in "quotes"',
}


def load_config(path: str | os.PathLike[str]) -> Config:
    """Raises ConfigError."""
    return parse_config(read_file(path), Path(path))


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


def parse_config(data: bytes, path: Path) -> Config:
    try:
        keys = yaml_file.parse(data)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "".join(f"; {advice}" for sign, advice in _YAML_HINTS.items() if re.search(sign, data))
        raise ConfigError(f"{path}:{line}: bad YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{path}: bad YAML, or not UTF-8: {str(error).splitlines()[0]}") from None
    if not isinstance(keys, dict):
        # An empty file is more likely half written than meant, and it would switch every budget off.
        raise ConfigError(f"{path}: the file holds no keys; start it with a section such as `chat:`")
    try:
        config = Config.model_validate(keys, context=path.parent)
        all_budgets(config)
    except ValidationError as error:
        mistakes = error.errors()[:_SHOWN_MISTAKES]
        lines = (f"{path}:{yaml_file.line_of(data, mistake['loc'])}: {describe(mistake)}" for mistake in mistakes)
        hint = f"; {_NO_BREAK_SPACE}" if "\xa0".encode() in data else ""  # YAML reads one as part of a key or value
        raise ConfigError("\n".join(lines) + hint) from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    return config


def validated(keys: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(keys)
    except ValidationError as error:
        raise ConfigError("\n".join(map(describe, error.errors()[:_SHOWN_MISTAKES]))) from None


def with_flags(config: Config, upstream: str | None, listen: str | None, admin_listen: str | None) -> Config:
    """Flags win over the file."""
    addresses = {key: value for key, value in (("listen", listen), ("admin_listen", admin_listen)) if value}
    flagged = validated({"server": addresses, "upstreams": {DEFAULT: {"url": upstream}} if upstream else {}})
    upstreams = dict(config.upstreams)
    if new := flagged.upstreams.get(DEFAULT):
        upstreams[DEFAULT] = upstreams.get(DEFAULT, new).model_copy(update={"url": new.url})
    return config.model_copy(update={"server": config.server.model_copy(update=addresses), "upstreams": upstreams})


def describe(mistake: ErrorDetails) -> str:
    """Never repeats the value, which may be a key that was pasted in the wrong place."""
    location, kind = mistake["loc"], mistake["type"]
    if kind == "extra_forbidden":
        key = _KEY_START.sub(r"\1...", str(location[-1]))
        location, problem = (*location[:-1], key), _unknown_key(key)
    elif kind in ("model_type", "dict_type"):
        problem = "write keys under it, each on an indented line as `key: value`"
    elif kind == "missing":
        problem = "this key is required"
    else:
        problem = mistake["msg"].removeprefix("Value error, ").replace("Input should", "the value should")
    return f"{'.'.join(map(str, location))}: {problem}" if location else problem


def _unknown_key(key: str) -> str:
    if re.fullmatch(r"[\d.]+", key):
        return "inside {braces} a comma ends the value; write the number before this without commas, such as 1200.50"
    homes = [name for name, section in _SECTIONS.items() if key in section.model_fields]
    if homes:
        return f"unknown key here; move it under {' or '.join(homes)}"
    known = [field for section in _SECTIONS.values() for field in section.model_fields]
    close = difflib.get_close_matches(key.lower(), known, 1)
    return f"unknown key; did you mean {close[0]}?" if close else "unknown key; remove it"
