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


@pytest.mark.parametrize(("own", "noted"), [("*-mini", True), ("GPT-*-mini", True), ("claude*", False)])
def test_check_notes_two_patterns_that_together_leave_no_room(command, budget, own, noted):
    acme = tenant("key", models={own: {"input_max_tokens": 4000}})
    models = {"gpt-4*": {"response_max_tokens": 8000}}
    _, file = budget({"input_max_tokens": 32000}, models=models, tenants={"acme": acme})
    status, out, _ = command("check", file)
    assert status == 0
    assert (f"both `gpt-4*` and `{own}` of the tenant acme, input_max_tokens (4000) leaves no room" in out) == noted


def test_check_tells_no_limit_from_an_unset_key_and_an_empty_list(command, budget):
    models = {"a*": {"token_scale": None, "input_max_tokens": None}}
    _, file = budget({"token_scale": 1.2}, models=models, tenants={"acme": tenant("key", allowed_models=[])})
    rows = {" ".join(row.split()) for row in command("check", file).out.splitlines()}
    assert {"token_scale not set", "input_max_tokens no limit", "allowed_models none"} <= rows
