"""Builders of logs for `replay`."""

import json

from tests.support.requests import PATHS


def log(*records, end=b"\n"):
    return b"".join((record if isinstance(record, bytes) else json.dumps(record).encode()) + end for record in records)


def captured(body, tenant="acme", **fields):
    return {"capture": 1, "id": "0", "tenant": tenant, "path": PATHS["chat"], "request": body, **fields}
