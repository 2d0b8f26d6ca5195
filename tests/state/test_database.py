"""What the queries may expect of either database."""

import asyncio

import pytest

from admitd.admission.stored import Call
from admitd.state import tables
from admitd.state.clock import wall_ms
from admitd.state.database import StoreError
from admitd.state.migrations import VERSION, migrate

INSERT = "INSERT INTO suspensions VALUES (?, ?)"


async def stored(store):
    async with store.transaction() as tx:
        return await tx.rows("SELECT key, data FROM suspensions ORDER BY key")


async def test_text_comes_back_exactly_and_sorts_by_bytes(store):
    texts = ["B", "a", "_", "?", "%s", "$1", "'; --", '{"\\u0000"}', "NULL", "é", "😀", "a,b"]
    async with store.transaction() as tx:
        await tx.run_many(INSERT, [(text, text) for text in texts])
        assert len(await tx.rows_in("SELECT 1 FROM suspensions WHERE key IN (?)", texts)) == 12
        assert await tx.rows_in("SELECT 1 FROM suspensions WHERE key IN (?)", []) == []
    assert await stored(store) == [(text, text) for text in sorted(texts)]


async def test_a_block_that_raises_leaves_nothing(store):
    with pytest.raises(KeyError):
        async with store.transaction() as tx:
            await tx.run(INSERT, "sent", "")
            await tx.run_many(INSERT, [("unsent", "")])
            raise KeyError
    assert await stored(store) == []


async def test_a_failed_write_fails_the_whole_transaction_and_quotes_no_row(store, capfd):
    with pytest.raises(StoreError) as caught:
        async with store.transaction() as tx:
            await tx.run_many(INSERT, [("first", "")])
            await tx.run_many(INSERT, [("canary", ""), ("canary", "")])
            await tx.run_many(INSERT, [("last", "")])
    assert "canary" not in str(caught.value)
    assert await stored(store) == []
    assert capfd.readouterr().err == ""


async def test_many_rows_and_their_count(store):
    async with store.transaction() as tx:
        await tx.run_many(INSERT, [(f"{n:04}", "") for n in range(1000)])
        await tx.run_many(INSERT, [])
        assert await tx.run("DELETE FROM suspensions WHERE key >= ?", "0300") == 700
    assert len(await stored(store)) == 300


async def test_the_last_of_two_writes_to_a_row_wins(store):
    async with store.transaction() as tx:
        await tables.put_calls(tx, [Call("a" * 32, "k", "s", "b", ms) for ms in (1, 1 << 50)])
        assert (await tables.call(tx, "a" * 32)).expires_ms == 1 << 50


async def test_the_time_is_now_and_moves_on_at_a_lock(store):
    before = wall_ms()
    async with store.transaction() as tx:
        began = tx.now_ms
        await tx.lock(["a", "b"])
        assert before <= began <= tx.now_ms <= wall_ms() + 1


async def test_a_caller_cancelled_at_any_moment_commits_all_or_nothing(store):
    async def write(name):
        async with store.transaction() as tx:
            await tx.lock([name])
            await tx.run(INSERT, f"{name}-1", name)
            await asyncio.sleep(0)
            await tx.run_many(INSERT, [(f"{name}-2", name)])

    for steps in range(120):
        task = asyncio.create_task(write(str(steps)))
        for _ in range(steps):
            await asyncio.sleep(0.0002 if steps % 3 == 2 else 0)
        task.cancel()
        if steps % 2:  # and again, while it cleans up
            await asyncio.sleep(0)
            task.cancel()
        [outcome] = await asyncio.gather(task, return_exceptions=True)
        assert not isinstance(outcome, Exception)
    await write("last")
    names = [name for _, name in await stored(store)]
    assert "last" in names and "0" not in names
    assert all(names.count(name) == 2 for name in names)


async def test_a_reader_sees_one_moment_and_cannot_write(store, connect):
    reader = connect(read_only=True)
    async with reader.transaction() as reading:
        assert await reading.rows("SELECT key FROM suspensions") == []
        async with store.transaction() as tx:
            await tx.run(INSERT, "new", "")
        assert await reading.rows("SELECT key FROM suspensions") == []
    with pytest.raises(StoreError, match=r"read-?only"):
        async with reader.transaction() as reading:
            await reading.run("DELETE FROM suspensions")


async def test_migrating_again_keeps_the_secret_and_a_newer_format_is_refused(store, connect):
    assert await migrate(connect()) == store.secret
    async with store.transaction() as tx:
        await tx.run("UPDATE meta SET value = ? WHERE name = 'version'", str(VERSION + 1))
    with pytest.raises(StoreError, match="run a newer release"):
        await migrate(connect())
