import tomllib

import pytest

from gateway.apis import APIS
from tests.support.requests import ROOT

NAMES = ["serve", "demo", "echo", "explain", "replay", "check", "key"]
UPSTREAM = ["--upstream", "http://127.0.0.1:1"]


@pytest.mark.parametrize("name", NAMES)
def test_help(command, name):
    assert name in command("--help").out
    status, out, _ = command(name, "--help")
    assert status == 0
    assert out.startswith(f"usage: gateway {name}")


@pytest.mark.parametrize("arguments", [[], ["trim"], ["explain"], ["serve", "--port", "1"]])
def test_bad_arguments_show_the_usage(command, arguments):
    status, _, err = command(*arguments)
    assert status == 2
    assert err.startswith("usage: gateway")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no keys"),
        (b"chat:\n  input_max_token: 5\n", "did you mean input_max_tokens?"),
        (b"chat:\n\tinput_max_tokens: 5\n", "not tabs"),
        (b"chat:\n  input_max_tokens:\xc2\xa03000\n", "no-break spaces"),
        (b"chat: {input_max_tokens: 100}\n", "leaves no room"),
        (b"chat: {tokenizer: absent.json}\n", "there is no file"),
    ],
)
def test_a_bad_config_names_its_cause_in_every_command(mistake, saved, content, cause):
    file = saved(content, "bad.yaml")
    for arguments in (["check"], ["serve", *UPSTREAM, "--config"], ["explain", "-", "--config"]):
        assert cause in mistake(*arguments, file)


def test_the_version_is_the_packages(command):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert command("--version") == (0, f"gateway {version}\n", "")


def test_echo_names_an_address_that_it_cannot_use(mistake):
    assert "write HOST:PORT" in mistake("echo", "--listen", "9080")


def test_the_help_names_every_api(command):
    *others, last = APIS
    assert f"one of {', '.join(others)} and {last};" in " ".join(command("explain", "--help").out.split())
