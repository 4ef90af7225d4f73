import asyncio

import pytest

from gateway.errors import Rejection
from gateway.proxy.http.allowance import Allowance, Lease


async def asking(allowance, tenant, size):
    """A lease, and the task that has asked for it. No socket can time a cancellation to one turn of the loop."""
    lease = Lease(allowance, tenant)
    task = asyncio.create_task(lease.grow_to(size))
    await asyncio.sleep(0)  # only lets the task run
    return lease, task


async def test_each_tenant_gets_three_quarters_of_what_the_others_leave():
    allowance = Allowance("full", 64)
    granted = [sum([allowance.grant(Lease(allowance, tenant), 1) for _ in range(64)]) for tenant in "abc"]
    assert granted == [48, 12, 3]


async def test_one_that_is_alone_may_pass_the_limit():
    allowance = Allowance("full", 10)
    with Lease(allowance, "a") as lease:
        await lease.grow_to(8)
        await lease.grow_to(50)
        assert not allowance.grant(Lease(allowance, "b"), 1)
    assert allowance.held == 0


async def test_what_is_freed_goes_to_the_tenant_that_holds_least():
    allowance = Allowance("full", 10)
    await asking(allowance, "a", 1)
    leaving, _ = await asking(allowance, "c", 9)
    (second_of_a, waiting), (first_of_b, granted) = await asking(allowance, "a", 5), await asking(allowance, "b", 5)
    leaving.shrink_to(0)
    await granted
    assert (second_of_a.size, first_of_b.size) == (0, 5)
    waiting.cancel()


async def test_a_full_queue_turns_away_the_tenant_that_has_most_of_it():
    allowance = Allowance("it is full", 1, most_waiting=3)
    await asking(allowance, "a", 1)
    tasks = [(await asking(allowance, tenant, 1))[1] for tenant in "aaab"]
    with pytest.raises(Rejection, match="overloaded: it is full"):
        await tasks[2]
    assert [task.cancel() for task in tasks] == [True, True, False, True]


@pytest.mark.parametrize("granted", [False, True])
async def test_a_waiter_that_leaves_keeps_nothing(granted):
    allowance = Allowance("full", 10)
    holder, _ = await asking(allowance, "a", 6)

    async def wait():
        with Lease(allowance, "b") as lease:
            await lease.grow_to(8)

    leaving = asyncio.create_task(wait())
    await asyncio.sleep(0)
    holder.shrink_to(0 if granted else 6)
    leaving.cancel()
    await asyncio.wait([leaving])
    holder.shrink_to(0)
    assert (leaving.cancelled(), allowance.held) == (True, 0)
