"""The gateway's own answers to a request that it does not serve."""

from collections.abc import Mapping


class Rejection(Exception):
    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers or {}
