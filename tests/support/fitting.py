"""Fits a request to the shipped budget, and reads the result."""

import pytest

from gateway import Budget, fit
from tests.support.requests import BUDGET, PATHS

every_api = pytest.mark.parametrize("api", PATHS)


def fitted(body, api="chat", **keys):
    return fit(body, Budget(**BUDGET | {"tokenizer": "o200k_base"} | keys), api)


def messages_of(body):
    return body.get("messages") or body["input"]


def fates(report, kind):
    return "".join(item.action[:2] + " " for item in report.items if item.kind == kind).strip()


def repairs_in(result):
    return {repair.name: list(repair.paths) for repair in result.report.repairs}
