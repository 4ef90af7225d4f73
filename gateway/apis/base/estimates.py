"""Prices what cannot be counted: media, encrypted text, hidden preambles and shapes that the gateway does not know."""

import math
from typing import Any

from gateway import wire
from gateway.tokens import media
from gateway.tokens.counter import Counter
from gateway.tokens.families import Family
from gateway.wire import Json, text_or_none

_IMAGES = ("image", "image_url", "input_image", "computer_screenshot", "image_generation_call")
_AUDIO = ("audio", "audio_url", "input_audio")
_FILES = ("file", "file_url", "input_file", "document_url", "video_url", "input_video_reference", "base64")
_MEDIA_TYPES = frozenset((*_IMAGES, *_AUDIO, *_FILES))
_DATA_KEYS = ("data", "file_data", "blob", "result", "url", *_IMAGES, *_AUDIO, *_FILES)
_MEDIA_KEYS = frozenset((*_DATA_KEYS, "type", "detail", "format", "media_type", "mime_type", "mimeType", "file_id"))

_LABEL_KEYS = frozenset(("type", "role", "id", "call_id", "tool_call_id", "tool_use_id", "status"))
_LONGEST_LABEL = 256  # anything longer is text in disguise
_UNBILLED_KEYS = frozenset(("signature", "thought_signature", "fingerprint", "authorization"))
_SEALED_TYPES = ("redacted_thinking", "reasoning.encrypted")  # whose `data` is encrypted
_ENCRYPTED_CHARACTERS_PER_TOKEN = 5


class Estimator:
    """Every price is in the tokenizer's own tokens, and the first estimate clears `exact`."""

    def __init__(self, counter: Counter, family: Family, *, scale: float, allowances: bool, exact: bool) -> None:
        self.counter = counter
        self.count = counter.count
        self.family = family
        self.exact = exact
        self.estimated = 0  # the sum of the prices that were not counted from text
        self._scale = scale
        self._allowances = allowances

    def allowance(self, billed: int) -> int:
        return self._unscaled(billed) if self._allowances else 0

    def json(self, value: Any) -> int:
        return self.count(wire.compact(value))

    def file(self, data: Any) -> int:
        return self._unscaled(media.file_tokens(self.family, text_or_none(data)))

    def media(self, block: Json) -> int | None:
        """The price of an image, a recording or a file in any API's shape, or None for any other block."""
        kind = text_or_none(block.get("type")) or ""
        if "text" in block or not (kind in _MEDIA_TYPES or _is_typed_blob(block)):
            return None
        self.exact = False
        holder = kind if kind in block else "source"
        if isinstance(inner := block.get(holder), dict):
            block = {key: value for key, value in block.items() if key != holder} | inner
        data = next((block[key] for key in _DATA_KEYS if isinstance(block.get(key), str)), None)
        labels = self._members({key: value for key, value in block.items() if key not in _MEDIA_KEYS})
        if kind in _IMAGES:
            return labels + self._unscaled(media.image_tokens(self.family, data, text_or_none(block.get("detail"))))
        return labels + (self._unscaled(media.audio_tokens(self.family, data)) if kind in _AUDIO else self.file(data))

    def encrypted(self, text: Any, envelope: int = 0) -> int:
        """`envelope` is how long the text would be if it hid nothing."""
        self.exact = False
        return self._unscaled(max(len(text_or_none(text) or "") - envelope, 0) // _ENCRYPTED_CHARACTERS_PER_TOKEN)

    def unknown(self, value: Any) -> int:
        """A generous count of something whose billing is not known."""
        self.exact = False
        if isinstance(value, dict):
            return self.media(value) or 1 + self._members(value)
        if isinstance(value, list):
            return 1 + sum(map(self.unknown, value))
        if not isinstance(value, str):
            return 0 if value is None else self.json(value)
        return self.file(value) if value.startswith("data:") and ";base64," in value[:128] else 1 + self.count(value)

    def _members(self, members: Json) -> int:
        tokens, sealed = 0, members.get("type") in _SEALED_TYPES
        for key, value in members.items():
            if isinstance(value, str):
                if key in _UNBILLED_KEYS or (key in _LABEL_KEYS and len(value) <= _LONGEST_LABEL):
                    continue
                if key.startswith("encrypted_") or (sealed and key == "data"):
                    tokens += self.encrypted(value)
                    continue
            if value is not None and key != "cache_control":
                tokens += self.count(key) + self.unknown(value)
        return tokens

    def _unscaled(self, billed: int) -> int:
        """The scale later turns it back into billed tokens."""
        self.estimated += (tokens := math.ceil(billed / self._scale))
        return tokens


def _is_typed_blob(block: Json) -> bool:
    """As MCP and Gemini send files. A schema may have properties of these names, but not strings."""
    media_type, data = block.get("mimeType") or block.get("mime_type"), block.get("blob") or block.get("data")
    return isinstance(media_type, str) and isinstance(data, str)
