import asyncio
import functools
import operator
import os
import time

import psutil
import pytest

from gateway import BadRequest, wire
from gateway.errors import Rejection
from gateway.proxy.http.body import LARGE_BYTES
from gateway.proxy.workers import SMALL_BYTES, Workers
from gateway.proxy.workers.process import WorkerFault
from gateway.tokens import tokenizers
from tests.support.gateways import eventually
from tests.support.requests import chat, oversized, say, step, words

LARGE = LARGE_BYTES + 1


@pytest.fixture
def workers():
    workers = Workers(lambda: 450 * 2**20)
    yield workers
    workers.close()


def running(statement):
    """Work that any process can unpickle. It gives that process's id."""
    return functools.partial(eval, f"exec({statement!r}, {{'__name__': 'gateway'}}) or __import__('os').getpid()")


ENDLESS_HERE = running(f"import os\nwhile os.getpid() == {os.getpid()}: pass")


async def test_quick_work_stays_on_the_loop_unless_it_is_large(workers):
    assert await workers.run("a", LARGE_BYTES, os.getpid) == os.getpid()
    assert await workers.run("a", LARGE, os.getpid) != os.getpid()


async def test_slow_work_is_broken_off_and_done_in_a_process_however_small_it_is(workers):
    assert await workers.run("a", 1, ENDLESS_HERE) != os.getpid()


async def test_after_two_such_only_its_tenants_larger_requests_leave_the_loop(workers, monkeypatch):
    monkeypatch.setattr("gateway.proxy.workers._PENALTY_SECONDS", 600)
    await workers.run("a", 1, ENDLESS_HERE)
    assert await workers.run("a", SMALL_BYTES + 1, os.getpid) == os.getpid()
    for _ in range(2):
        await workers.run("a", 1, ENDLESS_HERE)
    asked = [("a", SMALL_BYTES), ("a", SMALL_BYTES + 1), ("b", SMALL_BYTES + 1)]
    assert [await workers.run(*each, os.getpid) == os.getpid() for each in asked] == [True, False, True]


async def test_a_tokenizer_that_is_slow_to_load_is_not_broken_off(workers, monkeypatch):
    loaded = []

    def slow_encoding(name):
        running("import time\nuntil = time.thread_time() + 0.1\nwhile time.thread_time() < until: sum(range(999))")()
        loaded.append(name)

    monkeypatch.setattr(tokenizers, "Encoding", slow_encoding)
    await workers.run("a", 1, running("from gateway.tokens import tokenizers; tokenizers.load('cl100k_base', 0)"))
    assert loaded == ["cl100k_base"]


async def test_a_tenants_burst_stays_on_the_loop_and_lets_another_tenant_in(workers):
    order = []

    def work(tenant):
        time.sleep(0.004)
        order.append(tenant)

    await asyncio.gather(*[workers.run(tenant, 1, functools.partial(work, tenant)) for tenant in "a" * 30 + "b"])
    assert (len(order), order.index("b") < 10) == (31, True)


async def test_a_tenants_endless_work_holds_up_no_other_and_stops_when_it_is_cancelled(workers):
    before = set(psutil.Process().children())
    stuck = [asyncio.create_task(workers.run("a", LARGE, functools.partial(time.sleep, 600))) for _ in range(4)]
    await asyncio.sleep(0)
    other = await workers.run("b", LARGE, os.getpid)
    for task in stuck:
        task.cancel()
    await eventually(lambda: {child.pid for child in set(psutil.Process().children()) - before} == {other})


async def test_work_that_takes_too_much_memory_is_refused_and_the_next_is_done(workers):
    with pytest.raises(Rejection, match="too much memory") as refused:
        await workers.run("a", LARGE, running("import time; held = b'x' * 2**29; time.sleep(600)"))
    assert refused.value.status == 413
    assert await workers.run("a", LARGE, functools.partial(operator.add, 1, 2)) == 3


async def test_each_way_to_fail_in_a_process_is_told_apart(workers):
    with pytest.raises(BadRequest, match="must be a JSON object"):
        await workers.run("a", LARGE, functools.partial(wire.read_request, b"[]"))
    with pytest.raises(WorkerFault, match="ValueError") as fault:
        await workers.run("a", LARGE, functools.partial(int, "a secret"))
    assert "secret" not in str(fault.value)
    with pytest.raises(Rejection, match="ended unexpectedly"):
        await workers.run("a", LARGE, functools.partial(os._exit, 1))


async def test_a_process_sends_what_the_loop_would(start, upstream):
    gateway = await start()
    for body in (oversized(), chat(say("user", "Run it."), *step("chat", "a", words(5000)))):
        sent = []
        for padding in (0, LARGE):
            response = await gateway.send(wire.write(body) + b" " * padding)
            sent.append((upstream.last.data, response.headers["x-budget-tokens-after"]))
        assert sent[0] == sent[1]
