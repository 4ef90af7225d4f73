"""The words of a refusal: what is pinned, and what to change."""

from gateway.allocate.context import stub_tokens
from gateway.fitting.model_budget import Terms
from gateway.prompt.arrange import Prompt
from gateway.prompt.parts import Role

_NAMES = {Role.SYSTEM: "system text", Role.USER: "question"}


def explain_refusal(prompt: Prompt, fixed: dict[str, int], terms: Terms, presets: list[str]) -> str:
    pinned: dict[str, int] = {}
    for turn in prompt.pinned_turns:
        name = _NAMES.get(turn.role, "newest tool calls")
        pinned[name] = pinned.get(name, 0) + turn.tokens - sum(part.tokens for part in (*turn.hits, *turn.results))
    pinned |= {"stubs of their results": stub_tokens(prompt), **fixed}
    itemised = ", ".join(f"{name} {terms.billed(tokens)}" for name, tokens in pinned.items() if tokens)
    advice = f"These tokens cannot be cut: {itemised}. Shorten them, or raise the gateway's {terms.limits.prompt_key}."
    if not prompt.hits:
        advice += " No hits (retrieved passages) were recognised."
    if presets:
        advice += f" The setting `layouts: [{presets[0]}]` would find some."
    return advice
