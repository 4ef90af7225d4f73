"""The pure core: it decides what stays, gives each decision's reason, and knows no API or socket."""

from gateway.allocate.context import fill_context, stub_tokens
from gateway.allocate.history import fill_history
from gateway.allocate.limits import UNLIMITED, Limits
from gateway.allocate.plan import Action, Decision, Plan
from gateway.prompt.arrange import Prompt

__all__ = ["UNLIMITED", "Action", "Decision", "Limits", "Plan", "allocate", "stub_tokens"]


def allocate(prompt: Prompt, limits: Limits) -> Plan:
    """Pinned text first, then the context, then the history.

    Where not even the pinned text and the newest results' stubs fit, the plan keeps just those.
    """
    left = max(limits.prompt - prompt.pinned_tokens, 0)
    on_context, context_tokens = fill_context(prompt, limits.context_room(left), limits)
    on_history, history_tokens = fill_history(prompt, limits.history_room(max(left - context_tokens, 0)), limits)
    return Plan(on_context + on_history, context_tokens, history_tokens)
