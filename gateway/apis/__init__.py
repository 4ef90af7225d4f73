"""The APIs. Each folder holds all that is particular to one: its requests, its billing, its cap and its answers."""

from collections.abc import Mapping

from gateway.apis.base.api import Api
from gateway.apis.chat import ChatApi
from gateway.apis.gemini import GeminiApi
from gateway.apis.messages import MessagesApi
from gateway.apis.ollama import OllamaApi
from gateway.apis.responses import ResponsesApi
from gateway.wire import Json

APIS: dict[str, Api] = {api.name: api for api in (ChatApi(), ResponsesApi(), MessagesApi(), GeminiApi(), OllamaApi())}
DEFAULT_API = APIS["chat"]


def api_at(path: str) -> Api | None:
    """`path` is decoded, and in lower case."""
    return next(filter(None, (api.at(path) for api in APIS.values())), None)


def api_resembling(body: Json) -> Api:
    """For a request that came without a path. It is only a guess unless that API `resembles` the request."""
    others = [api for api in APIS.values() if api is not DEFAULT_API]  # which borrow some of its signs
    sure = next((api for api in (*others, DEFAULT_API) if api.resembles(body)), None)
    return sure or next((api for api in others if api.is_usual_for(body)), DEFAULT_API)


def api_of_client(headers: Mapping[str, str]) -> Api | None:
    """Off the chat routes, only a header tells whose SDK is calling."""
    return next((api for api in APIS.values() if api.client_header and api.client_header in headers), None)
