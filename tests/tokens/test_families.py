import pytest

from gateway.tokens.families import UNKNOWN, family_of


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("gpt-3.5-turbo-0125", "gpt-4"),
        ("gpt-35-turbo", "gpt-4"),
        ("gpt-4-0613", "gpt-4"),
        ("chatgpt-4o-latest", "gpt-4o"),
        ("gpt-4.1-nano", "gpt-4o"),
        ("o3-mini", "o-series"),
        ("gpt-5.2-codex", "gpt-5"),
        ("gpt-6.1-sol", "gpt-5"),
        ("gpt-daybreak-red-latest", "gpt-5"),
        ("gpt-rosalind-research", "gpt-5"),
        ("gpt-oss:20b", "gpt-oss"),
        ("claude-3-5-haiku-latest", "claude"),
        ("claude-sonnet-4-20250514", "claude"),
        ("claude-opus-4-7", "claude-4.7"),
        ("claude-sonnet-5", "claude-4.7"),
        ("deepseek-r1-distill-llama-70b", "deepseek"),
        ("gemini-2.5-flash", "gemini"),
        ("grok-4.3", "grok"),
        ("llama3.1:8b", "llama"),
        ("pixtral-12b", "mistral"),
        ("mistralai/Mixtral-8x7B-Instruct-v0.1", "small-vocabulary"),
        ("qwen2.5:7b", "qwen"),
        ("zai-glm-4.7", "glm"),
    ],
)
def test_a_model_is_known_by_its_name(model, name):
    assert family_of(model).name == name


@pytest.mark.parametrize(
    ("spelling", "model"),
    [
        ("openai/gpt-4o", "gpt-4o"),
        ("GPT-4O", "gpt-4o"),
        ("openai.gpt-5.5", "gpt-5.5"),
        ("openai/o3", "o3"),
        ("ft:gpt-3.5-turbo:acme:like-gpt-4o:x1", "gpt-3.5-turbo"),
        ("anthropic/claude-4.5-haiku", "claude-haiku-4-5"),
        ("us.anthropic.claude-opus-4-7-v1:0", "claude-opus-4-7"),
        ("claude-sonnet-4-5@20250929", "claude-sonnet-4-5"),
    ],
)
def test_a_hosts_spelling_names_the_same_family(spelling, model):
    assert family_of(spelling) == family_of(model)


@pytest.mark.parametrize(
    "model", ["", "ft:", "my-deployment", "gpt-helpdesk", "marco-o1", "turbo3", "\ud800", "x" * 10_000]
)
def test_other_names_are_unknown(model):
    assert family_of(model) is UNKNOWN


@pytest.mark.parametrize(
    ("thinker", "sibling"),
    [
        ("o4-mini", "gpt-4o-mini"),
        ("gpt-5", "gpt-5-chat-latest"),
        ("gpt-5.1-codex", "gpt-5.1-2025-11-13"),
        ("gpt-5.2-chat-latest", "gpt-5.2"),
        ("gpt-5.4-pro", "gpt-5.4"),
        ("gpt-5.5", "gpt-5.4-mini"),
        ("deepseek-flash", "deepseek-v3"),
        ("deepseek-reasoner", "deepseek-chat"),
        ("qwen3-32b", "qwen3-30b-a3b-instruct-2507"),
        ("qwq:32b", "qwen3-coder"),
        ("gemini-2.5-pro", "gemini-2.0-flash"),
        ("grok-4-1-fast-reasoning", "grok-4-1-fast-non-reasoning"),
        ("magistral-small", "mistral-small"),
        ("claude-opus-5", "claude-opus-4-8"),
        ("kimi-k2-thinking", "kimi-k2"),
        ("gemma4:latest", "gemma3:4b"),
        ("gemma-4-31b", "gemma-7b"),
        ("nvidia/nemotron-3-nano-30b", "nemotron-70b"),
    ],
)
def test_only_some_models_reason_unasked(thinker, sibling):
    assert family_of(thinker).reasons
    assert not family_of(sibling).reasons


def test_only_openais_reasoning_models_refuse_the_old_cap():
    models = ["o1", "gpt-5-chat-latest", "gpt-4o", "gpt-oss-120b", "deepseek-r1"]
    assert [model for model in models if family_of(model).modern_cap] == ["o1", "gpt-5-chat-latest"]


def test_thinking_is_bound_from_claude_5_1():
    earlier = ["claude-3-5-sonnet", "claude-haiku-4-5-20251001", "claude-opus-5", "claude-opus-5-20260601"]
    later = ["claude-fable-5-1", "anthropic/claude-5.5-sonnet", "claude-opus-6"]
    assert [model for model in earlier + later if family_of(model).binds_thinking] == later


def test_a_reply_limit_is_given_only_where_it_is_known():
    models = ["gpt-4o", "gpt-4o-2024-05-13", "claude-3-haiku-20240307", "claude-opus-4-1", "llama3"]
    assert [family_of(model).max_output for model in models] == [16_384, 4096, 4096, 32_000, None]
