import pytest

from gateway import ConfigError, load_config
from gateway.config.layers import Budgets
from gateway.config.loading import with_flags

DIGEST = "ab" * 32


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "my.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "my.yaml")

    return loaded


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffchat:\r\n  input_max_tokens: 3000\r\n  mode: shadow\r\n",
        "chat:\n  input_max_tokens: 3,000\n  mode: Shadow\nserver:\nmodels:\ntenants:\n",
        "chat: {input_max_tokens: '3000', mode: ' shadow'}",
        "chat: {input_max_tokens: 3_000, mode: shadow}",
        "chat: {input_max_tokens: 03000, mode: shadow}",
        "chat: {<<: {input_max_tokens: 3000, mode: off}, mode: shadow}",
        "chat: {input_max_tokens: 3000, mode: shadow}".encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it(load, text):
    assert load(text) == load("chat: {input_max_tokens: 3000, mode: shadow}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chat:\n  context_max_token: 5", r"my\.yaml:2: chat\.context_max_token: .*did you mean context_max_tokens"),
        ("Chat: {}", "did you mean chat"),
        ("input_max_tokens: 5", "move it under chat"),
        ("chat:\n  mode: off\n  mode: off", r"my\.yaml:3: .*`mode` is repeated"),
        ("chat: {<<: {mode: off, mode: shadow}}", "`mode` is repeated"),
        ("chat: {input_max_tokens: 3.000}", "chat.input_max_tokens: write a whole number"),
        ("chat: {context_max_chunks: yes}", "whole number"),
        ("chat: {memory_max_tokens: -1}", "greater than or equal to 0"),
        ("chat: {input_max_tokens: 700, response_max_tokens: 500}", r"chat: input_max_tokens \(700\) leaves no room"),
        ("models: {m*: {context_window: 100}}", r"models\.m\*: context_window \(100\)"),
        ("chat: {layouts: [langchian]}", "write langchain"),
        ("chat:\n  pin:\n    - text: '(rules'", r"my\.yaml:3: chat\.pin.*text: not a regular expression: missing \)"),
        ("chat: {pin: [{tool: a, text: b}]}", r"chat\.pin.*write either `tool` or `text`"),
        ("chat: {pin: [{}]}", r"chat\.pin.*write either `tool` or `text`"),
        ("chat: {pin: [{text: ''}]}", r"chat\.pin.*write either `tool` or `text`"),
        ("chat: {pin: [{tools: a}]}", r"chat\.pin.*did you mean tool"),
        ("chat: {pin: [load_policy]}", r"chat\.pin.*`tool`"),
        ("chat: {summary_max_tokens: 0}", r"chat\.summary_max_tokens: .*greater than"),
        ("chat: {tokenizer: missing.json}", "there is no file .*missing.json"),
        ("chat:\n\tmode: off", "not tabs"),
        ("models:\n  *-mini: {}", "quotes"),
        ("```yaml\nchat: {}\n```", "Markdown fence"),
        ("server: {trusted_peers: 3000}", "trusted_peers"),
        ("chat: 5", "write keys under it"),
        ("# nothing", "holds no keys"),
        (b"chat: {mode: \xff}", "not UTF-8"),
        ("upstreams: {default: {url: api.example}}", "write a URL"),
        ("upstreams: {default: {url: 'http://api..example'}}", "write a URL"),
        ("upstreams: {default: {url: 'http://api.example\\v1'}}", "write a URL"),
        ("upstreams: {default: {url: 'http://api.example/v1\u200b'}}", "write a URL"),
        ("server: {listen: 8080}", "HOST:PORT"),
        ("tenants: {a: {upstream: eu}}", "add `eu` under upstreams"),
        (f"tenants: {{a: {{key_sha256: {DIGEST}}}, b: {{key_sha256: [{DIGEST.upper()}]}}}}", "a has that key"),
    ],
)
def test_a_mistake_names_the_key_and_the_fix(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


@pytest.mark.parametrize(
    "text",
    [
        "tenants: {a: {key_sha256: [gw-secret]}}",
        "upstreams: {default: {url: 'http://h', api_key_env: sk-secret}}",
        "upstreams: {default: {url: 'http://h', api_key_env:secret}}",
        "upstreams: {default: {url: 'http://h', api_key_env=secret}}",
        "upstreams: {default: {url: 'http://h', gsk_secret0123456789abcdefghijklmnopqrstuvwxyz}}",
        "upstreams: {default: {url: 'http://u:secret@h'}}",
        "server: {quota_store: 'redis://:secret/x@h'}",
        "upstreams: {default: {url: 'http://u:secret/x@h'}}",
    ],
)
def test_a_misplaced_secret_is_not_repeated(load, text):
    with pytest.raises(ConfigError) as refused:
        load(text)
    assert "secret" not in str(refused.value).rpartition("my.yaml")[2]


def test_layers(load):
    config = load("""
chat: {response_max_tokens: 500, context_max_chunks: 4}
models:
  "big-*": {response_max_tokens: 400, context_window: 8000}
  "*-fast": {response_max_tokens: 1}
tenants:
  no:
    chat: {context_max_chunks: null, context_window: 9000}
    models: {"*-mini": {response_max_tokens: 200}}
""")

    def resolved(tenant, model):
        budget = Budgets(config, tenant).for_model(model)
        return budget.response_max_tokens, budget.context_max_chunks, budget.context_window

    assert resolved("default", None) == (500, 4, None)
    assert resolved("default", "BIG-fast") == (400, 4, 8000)
    assert resolved("no", "big-mini") == (200, None, 8000)
    assert resolved("no", "other") == (500, None, 9000)


def test_one_pin_rule_needs_no_list(load):
    assert load("chat: {pin: {tool: load_*}}") == load("chat: {pin: [{tool: load_*}]}")


def test_a_merged_anchor_repeats_no_key(load):
    config = load("models: {m: &own {<<: {mode: off}, mode: shadow}}\nchat: {<<: *own}")
    assert config.chat.mode == config.models["m"].mode == "shadow"


def test_paths_are_relative_to_the_file(load, tmp_path):
    (tmp_path / "tokenizer.json").touch()
    assert load("chat: {tokenizer: ./tokenizer.json}").chat.tokenizer == str(tmp_path / "tokenizer.json")


def test_flags_win(load):
    config = load("upstreams: {default: {url: 'http://a', idle_timeout_seconds: 5}}\nserver: {listen: 'h:1'}")
    flagged = with_flags(config, "http://b", None, "[::1]:2")
    assert (flagged.upstreams["default"].url, flagged.upstreams["default"].idle_timeout_seconds) == ("http://b", 5)
    assert (flagged.server.listen, flagged.server.admin_listen) == ("h:1", "[::1]:2")


def test_a_tilde_that_names_no_user_is_part_of_a_files_name(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    config = load(
        "server: {usage_file: ~usage.db}\ntenants: {a: {capture: {file: ~logs/a}}, b: {capture: {file: ~/b}}}"
    )
    assert config.usage_file == tmp_path / "~usage.db"
    assert [each.capture.file for each in config.tenants.values()] == [f"{tmp_path}/~logs/a", f"{tmp_path}/home/b"]
    with pytest.raises(ConfigError, match="there is no file"):
        load("chat: {tokenizer: ~tokenizer.json}")
