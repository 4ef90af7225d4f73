"""`gateway replay`"""

import argparse
import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from gateway.cli.inputs import config_of, opened
from gateway.cli.replay.replayer import Source, replay
from gateway.cli.replay.suggest import suggest
from gateway.cli.replay.summary import suggested, summary
from gateway.cli.terminal import print_json
from gateway.fitting.trial import api_named


def run(options: argparse.Namespace) -> None:
    config = config_of(options)
    source = Source(options.files, options.tenant, api_named(options.api), options.model)
    if options.suggest:
        with _rereadable(source) as source:
            suggestion = suggest(source, config)
        if options.json:
            print_json(suggestion.replay.as_dict() | {"suggested": suggestion.keys})
        else:
            print(suggested(suggestion))
    elif options.json:
        print_json(replay(source, config).as_dict())
    else:
        print(summary(replay(source, config), has_config=bool(options.config)))


@contextlib.contextmanager
def _rereadable(source: Source) -> Iterator[Source]:
    """A pipe is copied to a private temporary file."""
    with contextlib.ExitStack() as stack:
        copies = {}
        for name in source.files:
            if name == "-" or not Path(name).is_file():
                with opened(name) as pipe:
                    copy = stack.enter_context(tempfile.NamedTemporaryFile())
                    shutil.copyfileobj(pipe, copy)
                    copy.flush()
                copies[name] = copy.name
        yield replace(source, copies=copies)
