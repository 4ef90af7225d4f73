import json
from collections import namedtuple

import pytest
import yaml

from gateway.cli import main
from tests.support.requests import BUDGET

Ran = namedtuple("Ran", "status out err")


@pytest.fixture
def command(capsys):
    """Runs `gateway` in this process, where a traceback fails the test."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture
def mistake(command):
    """Runs a command that must exit 2 with one line and no result, and gives the line."""

    def run(*arguments):
        status, out, err = command(*arguments)
        assert (status, out, err.count("\n")) == (2, "", 1), err
        return err

    return run


@pytest.fixture
def saved(tmp_path):
    """Writes bytes as they are, and anything else as JSON."""

    def save(content, name="input.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return tmp_path / name

    return save


@pytest.fixture
def budget(saved):
    """The flag for a config with the shipped budget, changed by `chat`."""

    def flag(chat=None, **keys):
        return "--config", saved(yaml.safe_dump({"chat": BUDGET | (chat or {}), **keys}).encode(), "budget.yaml")

    return flag


@pytest.fixture
def totals(command, saved, budget):
    """What `replay --json` prints for a log under the shipped budget."""

    def replayed(content, *flags, name="log.jsonl", **keys):
        ran = command("replay", saved(content, name), *budget(**keys), "--json", *flags)
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    return replayed
