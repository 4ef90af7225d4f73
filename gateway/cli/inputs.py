"""What `explain` and `replay` both take: a file and a config."""

import argparse
import contextlib
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from gateway.config.loading import load_config
from gateway.config.models import DEFAULT, Config
from gateway.errors import ConfigError

ONLY_COUNTED = "Without --config there is no budget, so tokens are only counted."


def config_of(options: argparse.Namespace) -> Config:
    if not options.config and options.tenant not in (None, DEFAULT):
        raise ConfigError("--tenant needs the --config that defines the tenant")
    return load_config(options.config) if options.config else Config()


@contextlib.contextmanager
def opened(name: str) -> Iterator[BinaryIO]:
    """`-` is standard input. A failure to read, at any point, is the user's mistake."""
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise ConfigError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
