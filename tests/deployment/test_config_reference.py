import re

import pytest
import yaml
from jsonschema import Draft7Validator
from pydantic import ValidationError

from docs.generate import generated_files
from docs.generate.schema import editor_schema
from gateway.config import yaml_file
from gateway.config.layers import Budgets
from gateway.config.loading import validated
from gateway.config.models import Config
from tests.deployment.shipped import GATEWAY_CONFIGS
from tests.support.requests import ROOT

SCHEMA = editor_schema()
EDITOR = Draft7Validator(SCHEMA)
PLACES = {
    "Server": lambda keys: {"server": keys},
    "UpstreamConfig": lambda keys: {"upstreams": {"default": {"url": "http://127.0.0.1"} | keys}},
    "BudgetKeys": lambda keys: {"chat": keys},
    "TenantConfig": lambda keys: {"tenants": {"acme": keys}},
    "PriceConfig": lambda keys: {"prices": {"m": {"input": 1, "output": 1} | keys}},
    "Quota": lambda keys: {"tenants": {"acme": {"quota": keys}}},
    "Capture": lambda keys: {"tenants": {"acme": {"capture": {"file": "acme.jsonl"} | keys}}},
    "PinRule": lambda keys: {"chat": {"pin": [keys]}},
    "Rule": lambda keys: {"chat": {"layouts": [{"open": "Sources:", "close": "Question:"} | keys]}},
}
WORDS = ["off", "yes", "Shadow", " AUTO ", "First", "user", "RAGFlow", "10.0.0.0/8", "/v1/files/*", "[::1]:80"]
SPELLINGS = [None, 0.5, "0.5", "3000", "16,000", "16_000", "AB" * 32, {}, [], *WORDS, *([w] for w in WORDS)]


def gateway_takes(keys):
    try:
        Config.model_validate(keys)
    except ValidationError:
        return False
    return True


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generated_files().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "the models or the parser changed; run `python -m docs.generate` and commit what it writes"


def test_the_schema_is_one():
    Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("name", GATEWAY_CONFIGS)
def test_the_schema_takes_the_shipped_configs(name):
    EDITOR.validate(yaml.safe_load(GATEWAY_CONFIGS[name]))


@pytest.mark.parametrize("model", SCHEMA["definitions"])
def test_the_schema_takes_each_spelling_that_the_gateway_takes(model):
    keys = SCHEMA["definitions"][model]["properties"]
    configs = [PLACES[model]({key: value}) for key in keys for value in SPELLINGS]
    assert [config for config in configs if gateway_takes(config) and not EDITOR.is_valid(config)] == []


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("chat: {mode: off}", True),
        ("chat: {input_max_tokens: 16 000}", True),
        ("server:\nupstreams:\nchat:\nmodels:\ntenants:", True),
        ("tenants: {acme: , beta: {chat: , models: , quota: }}", True),
        ("chat: {layouts: {start: '<p>', end: '</p>'}}", True),
        ("", False),
        ("chat: {mode: on}", False),
        ("chat: {mode: shadows}", False),
        ("chat: {input_max_token: 3000}", False),
        ("chat: {input_max_tokens: 16k}", False),
        ("chat: {input_max_tokens: 0}", False),
        ("chat: {layouts: [no-such-preset]}", False),
        ("server: {listen: 8080}", False),
        ("upstreams: {default: }", False),
        ("tenants: {acme: {key_sha256: gw-the-key-itself}}", False),
    ],
)
def test_the_schema_and_the_gateway_agree(text, valid):
    keys = yaml_file.parse(text.encode())
    assert EDITOR.is_valid(keys) == (keys is not None and gateway_takes(keys)) == valid


def test_the_example_of_layers_resolves_as_the_page_says():
    page = (ROOT / "docs/config.md").read_text(encoding="utf-8")
    example = re.search(r"```yaml\n(chat:.*?)```", page, re.DOTALL)[1]
    budgets = Budgets(validated(yaml.safe_load(example)), "acme")
    assert (budgets.base.prompt_limit, budgets.base.context_max_chunks) == (16000 - 512 - 200, None)
    assert budgets.for_model("Llama-3").prompt_limit == 8192 - 512 - 200
