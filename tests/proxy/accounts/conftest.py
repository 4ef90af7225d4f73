import time
import types

import pytest


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Stands ten seconds into the next minute, so that no period ends during a test."""
    frozen = types.SimpleNamespace(now=time.time() // 60 * 60 + 70)
    frozen.time = lambda: frozen.now
    monkeypatch.setattr("gateway.proxy.accounts.periods.time", frozen)
    return frozen
