"""Makes tenants' keys, and knows one wherever it stands. The config holds only their hashes."""

import hashlib
import re
import secrets

OWN_KEY_PREFIX = "gw-"  # marks a key that no provider should see
_MADE_KEY = re.compile(rf"{OWN_KEY_PREFIX}[0-9a-f]{{48}}")  # by `new_key`
# A field in which a request hands the provider a credential, as for an MCP server, or one of the gateway's own keys.
_KEY_IN_BODY = re.compile(
    rb'("(?i:authorization(?:_token)?|(?:x-(?:goog-)?)?api[-_]?key)"\s*+:\s*+")(?:[^"\\]++|\\.)*+(?=")|%b'
    % _MADE_KEY.pattern.encode()
)
_KEY_SIGNS = (b'"authorization', b'key"', OWN_KEY_PREFIX.encode())  # far quicker to look for
_SEARCHED_BYTES = 2**18  # at a time, as a search holds the GIL and so the event loop
_LONGEST_KEY = 2**14


def new_key() -> str:
    return OWN_KEY_PREFIX + secrets.token_hex(24)


def digest_of(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()


def holds_own_key(text: str, offered_key: str | None) -> bool:
    """A made key counts anywhere. One written by hand has only its prefix, so it counts where `text` offers a key."""
    return bool(_MADE_KEY.search(text) or (offered_key and offered_key.startswith(OWN_KEY_PREFIX)))


def without_keys(body: bytes) -> bytes:
    """A request's body with `[key]` in place of each credential."""
    masked, done = bytearray(), 0
    for start in range(0, len(body), _SEARCHED_BYTES):
        end = start + _SEARCHED_BYTES + _LONGEST_KEY
        lowered = body[start:end].lower()
        if any(sign in lowered for sign in _KEY_SIGNS):
            for found in _KEY_IN_BODY.finditer(body, max(start, done), end):
                masked += body[done : found.start()] + (found[1] or b"") + b"[key]"
                done = found.end()
    return bytes(masked) + body[done:]
