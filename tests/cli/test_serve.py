import socket
import subprocess

import pytest

from tests.support.gateways import COMMAND

UPSTREAM = ["--upstream", "http://127.0.0.1:1"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--upstream"),
        (["--upstream", "localhost"], "write a URL"),
        ([*UPSTREAM, "--listen", "8080"], "HOST:PORT"),
        ([*UPSTREAM, "--config", "absent.yaml"], "cannot read absent.yaml"),
    ],
)
def test_serve_names_its_mistakes(mistake, arguments, cause):
    assert cause in mistake("serve", *arguments)


def test_serve_names_a_missing_key_variable(mistake, budget):
    flag = budget(upstreams={"default": {"url": UPSTREAM[1], "api_key_env": "GATEWAY_ABSENT_KEY"}})
    message = mistake("serve", *flag)
    assert "upstreams.default.api_key_env: the environment variable" in message
    assert "GATEWAY_ABSENT_KEY" not in message  # it may be a key that was pasted there


@pytest.mark.parametrize("arguments", [["serve", *UPSTREAM], ["demo"]])
def test_a_busy_port_that_was_asked_for_is_a_mistake(arguments):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        flags = ["--listen", f"127.0.0.1:{holder.getsockname()[1]}", "--admin-listen", "127.0.0.1:0"]
        ran = subprocess.run([*COMMAND, *arguments, *flags], capture_output=True, text=True, timeout=30)
    assert ran.returncode == 2
    assert ran.stderr.startswith("gateway: cannot listen on")
    assert ran.stderr.count("\n") == 1
