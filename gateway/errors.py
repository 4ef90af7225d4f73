"""What a caller can get wrong. Each message names the cause and the fix."""

from collections.abc import Mapping


class GatewayError(Exception):
    """The base of all that the gateway raises on purpose."""


class BadRequest(GatewayError):
    """The request cannot be read, so it cannot be held to a budget."""


class PromptTooLong(GatewayError):
    """The pinned text alone is over the budget."""


class ConfigError(GatewayError):
    """A config, a file that it names, or a command's argument is wrong."""


class Rejection(Exception):
    """The proxy's own answer to a request that it does not serve."""

    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers or {}

    def __reduce__(self) -> tuple[object, ...]:
        return Rejection, (self.status, self.code, str(self), self.headers)
