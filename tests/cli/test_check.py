import pytest

from tests.support.requests import ROOT, tenant


@pytest.mark.parametrize("name", ["gateway.yaml", "agents.yaml"])
def test_check_passes_the_shipped_configs(command, name):
    status, out, _ = command("check", ROOT / "config" / name)
    assert status == 0
    assert "is valid" in out


def test_check_prints_each_tenants_resolved_budget(command, budget):
    _, file = budget(tenants={"acme": tenant("key", chat={"input_max_tokens": 16000})})
    default, acme = " ".join(command("check", file).out.split()).split("tenant acme")
    assert "prompt limit 2288" in default
    assert "prompt limit 15288" in acme
    assert "needs --upstream" in acme


@pytest.mark.parametrize("quota", [{}, {"tokens_per_day": 9000}])
def test_check_says_when_unknown_callers_are_refused(command, budget, quota):
    _, file = budget(tenants={"acme": tenant("key", quota=quota)})
    assert ("An unknown caller gets 401." in command("check", file).out) == bool(quota)


def test_check_names_the_key_of_an_unset_variable_and_never_its_value(command, budget):
    upstreams = {"default": {"url": "http://127.0.0.1:9", "api_key_env": "gsk_pasted"}}
    server = {"quota_store": "redis://127.0.0.1:9", "quota_store_password_env": "pasted_word"}
    _, file = budget(upstreams=upstreams, server=server, tenants={"acme": tenant("key")})
    out = command("check", file).out
    assert "upstreams.default.api_key_env" in out and "server.quota_store_password_env" in out
    assert "pasted" not in out
