"""The budget: pinned text first, then the context, then the history."""

from gateway.allocate.context import Context
from gateway.allocate.history import fill_memory
from gateway.allocate.limits import Limits
from gateway.allocate.plan import Plan
from gateway.prompt.arrange import Prompt


def allocate(prompt: Prompt, limits: Limits) -> Plan:
    """Where not even the pinned text and the newest results' stubs fit, the plan keeps just those."""
    room = max(limits.prompt - prompt.pinned, 0)
    context = Context(prompt, limits.context_room(room), limits)
    context.fill()
    decisions, memory = fill_memory(prompt, limits.memory_room(max(room - context.used, 0)), limits)
    return Plan(context.decisions + decisions, context.used, memory)
