"""How OpenAI bills tools and calls, in Chat Completions and Responses alike. Fitted to recorded bills."""

import functools
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from gateway import wire
from gateway.tokens.counter import Counter
from gateway.tokens.schemas import format_block, harmony_tool_block, tool_block
from gateway.wire import dig, text_or_none


class Surcharges(Struct, frozen=True):
    """Tokens that a generation of models is billed beyond the text."""

    tool_block: Callable[[list[Any]], str]
    answer: int  # for an assistant message without calls
    named_choice: int | None  # beside the name of a tool that must be called; None where both are free
    chat_call: int
    chat_schema: int | None  # None where the schema's name addresses each answer
    chat_tools_apart: bool  # never appended to the system message
    responses_call: int
    responses_tools: int
    responses_serial_tools: int  # with `parallel_tool_calls: false`
    responses_added_tools: int  # for an `additional_tools` item
    responses_schema: int


_CLASSIC = Surcharges(
    tool_block,
    answer=0,
    named_choice=7,
    chat_call=4,
    chat_schema=None,
    chat_tools_apart=False,
    responses_call=8,
    responses_tools=-3,
    responses_serial_tools=18,
    responses_added_tools=4,
    responses_schema=1,
)
_HARMONY = Surcharges(
    harmony_tool_block,
    answer=2,
    named_choice=None,
    chat_call=10,
    chat_schema=3,
    chat_tools_apart=True,
    responses_call=14,
    responses_tools=11,
    responses_serial_tools=89,
    responses_added_tools=96,
    responses_schema=0,
)
# Other vendors' models take the classic price of a call, with their family's allowance on top.
SURCHARGES = {"classic": _CLASSIC, "harmony": _HARMONY, "bound": _CLASSIC}


def normalised(arguments: str) -> Any:
    """The provider parses a call's arguments and writes them anew. Unparseable ones count as sent."""
    value = wire.parsed(arguments)
    return arguments if value is None else value


def call_tokens(counter: Counter, recipient: str, author: str, arguments: str) -> int:
    """A call is addressed to its tool, and the tool signs its result."""
    value = normalised(arguments)
    written = value if isinstance(value, str) else wire.compact(value)
    return counter.count(recipient) + counter.count(author) + counter.count(written)


def tool_block_tokens(counter: Counter, surcharges: Surcharges, functions: list[Any]) -> int:
    return counter.derived(_block_pricer(surcharges.tool_block), wire.write(functions))


def format_block_tokens(counter: Counter, schema_format: Any) -> int:
    return counter.derived(_block_pricer(format_block), wire.write(schema_format))


def named_choice_tokens(counter: Counter, surcharges: Surcharges, choice: Any) -> int:
    name = text_or_none(dig(choice, "function", "name") or dig(choice, "custom", "name") or dig(choice, "name"))
    return surcharges.named_choice + counter.count(name) if name and surcharges.named_choice is not None else 0


@functools.cache  # counts are remembered by the function's identity
def _block_pricer(render: Callable[[Any], str]) -> Callable[[Counter, bytes], int]:
    """It takes JSON, which is quicker to write and look up than a block is to render."""
    return lambda counter, definitions: counter.count(render(wire.read(definitions)))
