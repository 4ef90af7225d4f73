"""Estimates, in billed tokens, for images, audio and files. Data is a data: URL, base64, a remote URL or None."""

import math

from gateway.tokens.families import Family, Patches, Tiles
from gateway.tokens.measures import Blob, audio_seconds, image_size, pdf_pages

PAGE_TOKENS = 1500  # providers bill a page's text and a picture of it
UNKNOWN_AUDIO_SECONDS = 30
_LEAST_FILE_TOKENS = 10
_UNKNOWN_PATCHES = 10_000  # ten megapixels, for models that never shrink an image
_TEXT_BYTES_PER_TOKEN = 3
_TEXT_TYPES = ("text/", "application/json", "application/xml")

_TILE_SIDE, _LONG_SIDE, _SHORT_SIDE = 512, 2048, 768


def image_tokens(family: Family, data: str | None, detail: str | None) -> int:
    """An image of unknown size costs what the largest would."""
    pricing = family.images
    size = image_size(Blob(data)) or ((1, 1) if family.guesses_least else None)
    if isinstance(pricing, Tiles):
        return pricing.base + (0 if detail == "low" else pricing.per_tile * _tiles(size))
    return pricing.base + math.ceil(pricing.per_patch * _patches(pricing, size, detail))


def audio_tokens(family: Family, data: str | None) -> int:
    seconds = audio_seconds(Blob(data)) or (1 if family.guesses_least else UNKNOWN_AUDIO_SECONDS)
    return math.ceil(family.audio_per_second * seconds)


def file_tokens(family: Family, data: str | None) -> int:
    """A file that cannot be measured costs one page."""
    blob = Blob(data)
    if blob.media_type.startswith("image/") or image_size(blob):
        return image_tokens(family, data, None)
    if blob.media_type.startswith("audio/"):
        return audio_tokens(family, data)
    if blob.media_type.startswith(_TEXT_TYPES):
        return math.ceil(blob.size / _TEXT_BYTES_PER_TOKEN)
    pages = (family.page or PAGE_TOKENS) * pdf_pages(blob)
    return pages or (_LEAST_FILE_TOKENS if family.guesses_least else PAGE_TOKENS)


def _tiles(size: tuple[int, int] | None) -> int:
    size = size or (_LONG_SIDE, _SHORT_SIDE)
    shrink = min(1, _LONG_SIDE / max(size), _SHORT_SIDE / min(size))
    return math.prod(math.ceil(max(round(side * shrink), 1) / _TILE_SIDE) for side in size)


def _patches(pricing: Patches, size: tuple[int, int] | None, detail: str | None) -> int:
    most = dict(pricing.most_by_detail).get(detail or "auto", pricing.most)
    return min(math.prod(math.ceil(side / pricing.side) for side in size) if size else _UNKNOWN_PATCHES, most)
