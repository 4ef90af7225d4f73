"""Turns whatever went wrong into the gateway's own answer, in the shape of the API that was called."""

import traceback

import aiohttp
from aiohttp import web

from gateway import wire
from gateway.apis import DEFAULT_API, api_of_client
from gateway.errors import BadRequest, Rejection
from gateway.proxy.accounts.entry import OUTCOME_HEADER, Entry
from gateway.proxy.accounts.log import Log, trace_of
from gateway.proxy.http.browsers import READABLE
from gateway.proxy.workers.process import WorkerFault


def rejection_for(error: Exception, log: Log) -> Rejection:
    """A fault of the gateway's own is also logged."""
    rejection = _rejection(error, log)
    # Libraries leave cycles through tracebacks, in which a frame would keep the body until the next collection.
    cause: BaseException | None = error
    while cause:
        traceback.clear_frames(cause.__traceback__)
        cause = cause.__context__
    return rejection


def _rejection(error: Exception, log: Log) -> Rejection:
    if isinstance(error, Rejection):
        return error
    if isinstance(error, BadRequest):
        return Rejection(400, "invalid_request", f"The gateway cannot read the request: {error}.")
    if isinstance(error, TimeoutError):
        return Rejection(504, "upstream_silent", "The upstream was silent for longer than idle_timeout_seconds.")
    if isinstance(error, aiohttp.ClientError | ConnectionError):
        return Rejection(502, "connection_broken", "The connection broke before the answer's end.")
    log.write({"event": "error", **(error.args[0] if isinstance(error, WorkerFault) else trace_of(error))})
    return Rejection(500, "gateway_error", "The gateway failed on this request. Its log says where.")


def error_response(rejection: Rejection, request: web.BaseRequest, entry: Entry) -> web.Response:
    api = entry.api or api_of_client(request.headers) or DEFAULT_API
    headers = {**entry.told(), **({} if entry.forwarded else {OUTCOME_HEADER: "refused"}), **rejection.headers}
    return web.Response(
        status=rejection.status,
        body=wire.write(api.error(rejection.status, rejection.code, str(rejection))),
        content_type="application/json",
        headers=headers | READABLE if "origin" in request.headers else headers,
    )
