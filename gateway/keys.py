"""Tenants' keys. The config holds only their hashes."""

import hashlib
import re
import secrets

OWN_KEY_PREFIX = "gw-"  # marks a key that no provider should see
MADE_KEY = re.compile(rf"{OWN_KEY_PREFIX}[0-9a-f]{{48}}")  # by `new_key`, and so known for one wherever it stands


def new_key() -> str:
    return OWN_KEY_PREFIX + secrets.token_hex(24)


def digest_of(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()
