"""The APIs. Each only describes itself: where its text, calls, cap and usage are, how it is billed, and its errors."""

from gateway.apis.base.api import Dialect
from gateway.apis.chat.reader import Chat
from gateway.apis.messages.reader import Messages
from gateway.apis.responses.reader import Responses

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (Chat(), Responses(), Messages())}
DEFAULT = DIALECTS["chat"]
