"""Unpacks a body as it arrives, a bounded piece at a time, so that a small one cannot fill the memory."""

import zlib
from collections.abc import Iterator
from compression import zstd
from typing import Protocol

import brotli
from multidict import CIMultiDictProxy

_PIECE_BYTES = 2**18


class Damaged(Exception):
    pass


class Unpacker(Protocol):
    @property
    def finished(self) -> bool: ...

    def pieces(self, data: bytes) -> Iterator[bytes]:
        """Raises Damaged."""


class _Zlib:
    """gzip, which may have several members, and deflate with or without its header."""

    def __init__(self) -> None:
        self._stream: zlib._Decompress | None = None
        self.finished = False

    def pieces(self, data: bytes) -> Iterator[bytes]:
        piece = b""
        while data or (len(piece) == _PIECE_BYTES and not self.finished):
            if self._stream is None or self.finished:
                has_header = data[0] == 0x1F or data[0] & 0x0F == 8
                self._stream = zlib.decompressobj(32 + zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
            try:
                piece = self._stream.decompress(data, _PIECE_BYTES)
            except zlib.error:
                raise Damaged from None
            self.finished = self._stream.eof
            data = self._stream.unused_data if self.finished else self._stream.unconsumed_tail
            yield piece


class _Brotli:
    def __init__(self) -> None:
        self._stream = brotli.Decompressor()

    @property
    def finished(self) -> bool:
        return bool(self._stream.is_finished())

    def pieces(self, data: bytes) -> Iterator[bytes]:
        try:
            while piece := self._stream.process(data, output_buffer_limit=_PIECE_BYTES):
                data = b""
                yield piece
        except brotli.error:
            raise Damaged from None


class _Zstd:
    def __init__(self) -> None:
        self._stream = zstd.ZstdDecompressor()

    @property
    def finished(self) -> bool:
        return self._stream.eof

    def pieces(self, data: bytes) -> Iterator[bytes]:
        while data or not (self._stream.needs_input or self.finished):
            if self.finished:
                self._stream = zstd.ZstdDecompressor()
            try:
                piece = self._stream.decompress(data, _PIECE_BYTES)
            except zstd.ZstdError:
                raise Damaged from None
            data = self._stream.unused_data
            yield piece


UNPACKERS: dict[str, type[Unpacker]] = {"gzip": _Zlib, "x-gzip": _Zlib, "deflate": _Zlib, "br": _Brotli, "zstd": _Zstd}


def encoding_of(headers: CIMultiDictProxy[str]) -> str | None:
    """The value of Content-Encoding, or None for a plain body."""
    if "content-encoding" not in headers:
        return None
    encoding = ",".join(headers.getall("content-encoding")).strip().lower()
    return None if encoding in ("", "identity") else encoding


def unpacked_start(data: bytes, headers: CIMultiDictProxy[str]) -> bytes:
    """The first piece of a body that came with these headers, or nothing where it is damaged."""
    encoding = encoding_of(headers)
    if encoding not in UNPACKERS:
        return data
    try:
        return next(UNPACKERS[encoding]().pieces(data), b"")
    except Damaged:
        return b""
