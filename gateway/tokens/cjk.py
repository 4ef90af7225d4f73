"""Counts runs of Chinese, Japanese and Korean with fastokens, which is over twice as fast on them as toktok.

Its o200k takes a second to load and 230 MB. So it gets only the tenth of the vocabulary that such runs can spell.
"""

import base64
import contextlib
import re
import tempfile
import threading
from collections.abc import Callable, Sized
from pathlib import Path

import toktok
lazy import fastokens

ENCODING = "o200k_base"
CHARACTERS_BEFORE_LOADING = 200_000
# No letter of another script. The two libraries follow different versions of Unicode, but on these they agree.
ALPHABET = "\x00-@\\[-`{-\xbf\u2000-\u2a00\u3000-\u33ff\u4e00-\u9fff\uac00-\ud7a3\uff00-\uffef"
_BYTE_OUTSIDE_ALPHABET = re.compile(rb"[A-Za-z\xc3-\xe1\xee\xf0-\xff]")
# A token always ends here, and what follows is split as if it stood first.
_BORDER = "(?<=[\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fff\uac00-\ud7a3])(?=[\n ,.0-9、。，！？：；（）《》“”])"
_LONGEST_RUN = 10_000  # characters; fastokens gives a much longer text to a pool of spinning threads
_RUN = re.compile(rf"((?:\A|{_BORDER})[{ALPHABET}]{{1,{_LONGEST_RUN}}}(?:\Z|{_BORDER}))")


class CjkRuns:
    """Loads in the background, and only in a process that meets enough such text to gain by it."""

    def __init__(self) -> None:
        self._loader = threading.Thread(target=self._load, name="cjk", daemon=False)
        self._seen = 0
        self._encode: Callable[[str], Sized] | None = None

    def take(self, text: str) -> tuple[int, str]:
        """The tokens of the runs, and the text without them. The two add up to the whole."""
        length = len(text)
        if text[length // 3] < "\u3000" and text[length * 2 // 3] < "\u3000":
            return 0, text
        if self._encode is not None:
            pieces = _RUN.split(text)
            return sum(map(len, map(self._encode, pieces[1::2]))), "".join(pieces[::2])
        self._seen += length
        if self._seen > CHARACTERS_BEFORE_LOADING and self._loader.ident is None:
            with contextlib.suppress(RuntimeError):  # another thread has just started it
                self._loader.start()
        return 0, text

    def _load(self) -> None:
        # toktok has no public way to its vocabulary. Without that, or a folder to write to, counting stays as it is.
        with contextlib.suppress(AttributeError, OSError), tempfile.TemporaryDirectory() as folder:
            tokens = filter(_is_needed, toktok._encoding(ENCODING).token_byte_values())
            lines = [b"%b %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens)]
            ranks = Path(folder, "ranks.tiktoken")
            ranks.write_bytes(b"".join(lines))
            encode = fastokens.Tokenizer.from_tiktoken(str(ranks), encoding=ENCODING).encode_ordinary
            encode("首次")  # builds its tables
            self._encode = encode


def _is_needed(token: bytes) -> bool:
    return len(token) == 1 or _BYTE_OUTSIDE_ALPHABET.search(token) is None
