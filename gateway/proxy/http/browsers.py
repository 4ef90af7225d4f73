"""What a browser needs before it lets a page call the gateway, or read an answer."""

from aiohttp import web

from gateway.proxy.http.headers import Headers

# Without credentials, so a page can read only what any caller with the same key could.
READABLE = {"access-control-allow-origin": "*", "access-control-expose-headers": "*"}


def is_preflight(request: web.BaseRequest) -> bool:
    """It cannot carry a key."""
    if request.method != "OPTIONS" or request.body_exists or "upgrade" in request.headers:
        return False
    return "origin" in request.headers and "access-control-request-method" in request.headers


def preflight_headers(headers: Headers) -> Headers:
    """Only its question goes on, since anyone may send one, and a server may obey a header that changes the method."""
    asked = ("origin", "access-control-request-", "user-agent")
    return Headers([(name, value) for name, value in headers.items() if name.lower().startswith(asked)])
