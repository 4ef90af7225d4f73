"""Usage as OpenAI's APIs report it, and as the servers that copy them do."""

from gateway.apis.base.api import Usage
from gateway.wire import Json, amount


def read_usage(reported: Json, prompt_key: str, completion_key: str) -> Usage:
    prompt, completion = amount(reported, prompt_key), amount(reported, completion_key)
    # xAI and Google report reasoning beside the completion, where only the total or its own size gives it away.
    if prompt and (total := amount(reported, "total_tokens")):
        completion = max(completion, total - prompt)
    elif (reasoning := amount(reported, f"{completion_key}_details", "reasoning_tokens")) > completion:
        completion += reasoning
    details = reported.get(f"{prompt_key}_details")
    cached = (
        amount(details, "cached_tokens")
        or amount(reported, "prompt_cache_hit_tokens")  # DeepSeek
        or amount(reported, "cached_tokens")  # Moonshot
    )
    written = amount(details, "cache_write_tokens") or amount(reported, "cache_creation_input_tokens")  # LiteLLM
    return Usage(prompt, cached, completion, written)
