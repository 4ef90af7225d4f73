"""The keys of a tenant's capture."""

from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from gateway.config.values import Positive, Section, beside_config


class Capture(Section):
    file: str
    """Where the requests go, beside the config unless the path is absolute. Tenants may share a file."""
    share: float = Field(default=1, ge=0, le=1)
    """The share of requests that is kept, chosen at random, such as `0.1` or `10%`."""
    max_bytes: Positive = 10**9
    """The size of the file at which the capture stops. Move or delete the file, and it starts again."""

    @field_validator("file")
    @classmethod
    def _beside_the_config(cls, path: str, info: ValidationInfo) -> str:
        if not path.strip() or not path.isprintable():
            raise ValueError("write a file's name, such as requests.jsonl")
        return str(beside_config(info.context, path.strip()))

    @field_validator("share", mode="before")
    @classmethod
    def _percentage(cls, share: Any) -> Any:
        if not isinstance(share, str):
            return share
        number, percent, rest = share.strip().partition("%")
        try:
            return float(number + rest) / (100 if percent else 1)
        except ValueError:
            raise ValueError("write a share such as 0.1 or 10%") from None
