import asyncio
import inspect
import threading

import pytest

from watchkeep import NotFound
from watchkeep.core.operations import Group


def test_every_call_can_be_awaited(mem):
    async def main():
        bot = await mem.aio.acting_as("bot", role="agent")
        notes = await asyncio.gather(*(bot.remember(f"export {n}", about="source:a") for n in range(4)))
        assert {hit.id for hit in (await bot.recall("export")).hits} == {note.id for note in notes}
        with pytest.raises(NotFound):
            await bot.graph.get("nothing")
        async with mem.aio.mission("bot", "look", about="source:a") as mission:
            assert notes[0].id in mission.text
            await mission.write_back("gave up", outcome="abandoned")

    asyncio.run(main())
    assert [mission.outcome for mission in mem.ledger.missions()] == ["abandoned"]


def test_the_loop_runs_while_a_call_waits(local):
    locked, release = threading.Event(), threading.Event()

    def hold_the_store():
        with local.batch():
            locked.set()
            release.wait(30)

    async def main():
        holding = asyncio.create_task(asyncio.to_thread(hold_the_store))
        await asyncio.to_thread(locked.wait)
        writing = asyncio.create_task(local.aio.remember("waits its turn"))
        await asyncio.sleep(0.05)
        assert not writing.done()
        release.set()
        await asyncio.gather(holding, writing)

    asyncio.run(main())


def test_a_batch_is_one_transaction_and_a_cancelled_one_is_undone(local):
    async def write(entity, written):
        async with local.aio.batch():
            await local.aio.graph.put(entity)
            if written:
                written.set()
                await asyncio.sleep(30)

    async def main():
        written = asyncio.Event()
        cancelled = asyncio.create_task(write("x:undone", written))
        await asyncio.wait_for(written.wait(), 30)
        cancelled.cancel()
        await write("x:kept", None)

    asyncio.run(main())
    assert [entity.id for entity in local.graph.entities()] == ["x:kept"]


def test_the_helpers_are_awaited_too(local):
    async def main():
        with pytest.raises(KeyError):
            async with local.aio.episodes.running("load orders"):
                raise KeyError("id")
        await local.aio.dispatch("bot", "look")
        worker = await local.aio.acting_as("bot", role="worker")
        assert (await worker.missions.take()).bundle.task == "look"
        assert await local.aio.tools.schemas() == local.tools.schemas()
        assert await local.aio.as_of(known_at=1).episodes.find() == []
        assert await local.aio.position() == local.position()

    asyncio.run(main())
    assert local.episodes.find()[0].outcome == "failed"


def test_nothing_written_by_hand_is_left_blocking(local):
    def by_hand(calls):
        for name in dir(calls):
            member = inspect.getattr_static(calls, name)
            if isinstance(member, Group):
                yield from by_hand(getattr(calls, name))
            elif inspect.isfunction(member) and name[0] != "_":
                yield inspect.unwrap(member)

    blocking = [
        function.__name__
        for function in by_hand(local.aio)
        if not (inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function))
    ]
    assert blocking == ["as_of"]
    assert {name for name in dir(local) if name[0] != "_"} - set(dir(local.aio)) == {"aio"}
