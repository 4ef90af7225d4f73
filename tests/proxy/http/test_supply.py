import asyncio

import pytest

from gateway.errors import Rejection
from gateway.proxy.http.supply import Lease, Supply


async def asking(supply, tenant, size):
    """A lease, and the task that has asked for it. No socket can time a cancellation to one turn of the loop."""
    lease = Lease(supply, tenant)
    task = asyncio.create_task(lease.grow_to(size))
    await asyncio.sleep(0)  # only lets the task run
    return lease, task


async def test_each_tenant_gets_three_quarters_of_what_the_others_leave():
    supply = Supply("full", 64)
    granted = [sum([supply.grant(Lease(supply, tenant), 1) for _ in range(64)]) for tenant in "abc"]
    assert granted == [48, 12, 3]


async def test_one_that_is_alone_may_pass_the_limit():
    supply = Supply("full", 10)
    with Lease(supply, "a") as lease:
        await lease.grow_to(8)
        await lease.grow_to(50)
        assert not supply.grant(Lease(supply, "b"), 1)
    assert supply.held == 0


async def test_what_is_freed_goes_to_the_tenant_that_holds_least():
    supply = Supply("full", 10)
    await asking(supply, "a", 1)
    leaving, _ = await asking(supply, "c", 9)
    (second_of_a, waiting), (first_of_b, granted) = await asking(supply, "a", 5), await asking(supply, "b", 5)
    leaving.shrink_to(0)
    await granted
    assert (second_of_a.size, first_of_b.size) == (0, 5)
    waiting.cancel()


async def test_a_full_queue_turns_away_the_tenant_that_has_most_of_it():
    supply = Supply("it is full", 1, most_waiting=3)
    await asking(supply, "a", 1)
    tasks = [(await asking(supply, tenant, 1))[1] for tenant in "aaab"]
    with pytest.raises(Rejection, match="overloaded: it is full"):
        await tasks[2]
    assert [task.cancel() for task in tasks] == [True, True, False, True]


async def test_a_request_has_one_patience_for_all_its_waits(monkeypatch):
    clock = iter([0, 8, 8, 8])
    monkeypatch.setattr("gateway.proxy.http.supply.monotonic", lambda: next(clock))
    first, second = Supply("the first is full", 1), Supply("the second is full", 1)
    holders = [(await asking(supply, "a", 1))[0] for supply in (first, second)]
    asyncio.get_running_loop().call_soon(holders[0].shrink_to, 0)
    await Lease(first, "b").grow_to(1)
    with pytest.raises(Rejection, match="the second is full"):
        await asyncio.wait_for(Lease(second, "b").grow_to(1), 4)


@pytest.mark.parametrize("granted", [False, True])
async def test_a_waiter_that_leaves_keeps_nothing(granted):
    supply = Supply("full", 10)
    holder, _ = await asking(supply, "a", 6)

    async def wait():
        with Lease(supply, "b") as lease:
            await lease.grow_to(8)

    leaving = asyncio.create_task(wait())
    await asyncio.sleep(0)
    holder.shrink_to(0 if granted else 6)
    leaving.cancel()
    await asyncio.wait([leaving])
    holder.shrink_to(0)
    assert (leaving.cancelled(), supply.held) == (True, 0)
