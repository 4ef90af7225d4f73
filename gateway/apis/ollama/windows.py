"""How Ollama shows itself, and how it tells the windows of its models."""

import re

from gateway import wire
from gateway.wire import amount, dig, listed

LOADED_MODELS = "/api/ps"
_FINGERPRINT = re.compile(rb'"system_fingerprint"\s*:\s*"fp_ollama"')  # in its answers on OpenAI's route
_LONGEST_NAME = 256


def is_ollamas(answer_start: bytes) -> bool:
    return b"fp_ollama" in answer_start and bool(_FINGERPRINT.search(answer_start))


def model_key(name: str | None) -> str:
    """The same for every way to write a model's name."""
    return (name or "")[:_LONGEST_NAME].lower().removesuffix(":latest")


def windows_in(loaded_models: bytes) -> dict[str, int] | None:
    """By `model_key`. None where the answer is not Ollama's."""
    answer = wire.parsed(loaded_models.decode(errors="replace"))
    if not (isinstance(answer, dict) and "models" in answer):
        return None
    models = [model for model in listed(answer["models"]) if isinstance(dig(model, "name"), str)]
    return {model_key(model["name"]): amount(model, "context_length") for model in models}
