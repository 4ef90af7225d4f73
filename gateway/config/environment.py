"""Reads the secrets that a config names."""

import os

from gateway.errors import ConfigError


def secret(variable: str, key: str) -> str:
    """No message names the variable: its name may be the secret itself, pasted in the wrong place."""
    value = os.environ.get(variable, "").strip()
    if not value or not value.isprintable():
        raise ConfigError(
            f"{key}: the environment variable that this names is not set to a one-line value;"
            " export the secret, and write only the variable's name here"
        )
    return value
