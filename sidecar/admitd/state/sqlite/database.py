"""SQLite, in the state folder.

Statements run on the event loop: each takes microseconds, and a hop to a thread would take longer.
Only waits for the disk leave the loop: after a durable commit, and to empty the write-ahead log.
"""

import asyncio
import errno
import os
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, suppress
from pathlib import Path

from admitd.state.database import PUT_CALLS, PUT_RECORDS, Needs, StoreError, Transaction
from admitd.state.sqlite import scans
from admitd.state.sqlite.damage import RECOVERY, DamageWatch
from admitd.state.sqlite.files import GROWTH_BYTES, SqliteFiles, reserve_of
from admitd.state.sqlite.journal import Journal
from admitd.state.sqlite.transaction import SqliteReading, SqliteTransaction

# Some builds overwrite all that is deleted, which would take as much room in the log as it frees.
_PRAGMAS = """
    PRAGMA page_size = 8192;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA wal_autocheckpoint = 0;
    PRAGMA secure_delete = FAST;
    PRAGMA foreign_keys = ON;
    PRAGMA cache_size = -256;
    SELECT 1 FROM sqlite_master;
"""
_JOURNAL_SECONDS = 0.05
"""How long rows wait in the journal at most."""
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE, sqlite3.SQLITE_IOERR_WRITE)


class Sqlite:
    kind = "sqlite"
    shared = False
    keyed_table = "WITHOUT ROWID"

    def __init__(self, path: Path, now_ms: Callable[[], int], *, read_only: bool = False) -> None:
        self._path, self._now_ms, self._read_only = path.absolute(), now_ms, read_only
        self._turn = asyncio.Lock()
        self._connection: sqlite3.Connection | None = None
        self._files: SqliteFiles | None = None
        """None for a reader."""
        self._cap = 1 << 62
        self._on_excess: Callable[[], None] = lambda: None
        self._page_bytes = self._wal_limit = 0
        self._emptying: asyncio.Task[None] | None = None
        self._damage = DamageWatch(self._path)
        self._full = False
        self._journal = Journal(self._path)
        self._saving: asyncio.Task[None] | None = None
        self._changes = 0

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        async with self._turn:
            try:
                tx = self._start()
                try:
                    yield tx
                    self._commit(tx)
                finally:
                    if tx.begun and self._connection and self._connection.in_transaction:
                        self._connection.execute("ROLLBACK")
            except (sqlite3.Error, OSError) as error:
                raise self._failure(error) from error
        if tx.durable and self._files:
            await self._flush(self._files)

    def step(self, chain: str, needs: Needs) -> AbstractAsyncContextManager[Transaction]:
        return self.transaction()

    async def check(self) -> None:
        async with self._turn:
            try:
                connection = self._connect()
                self._check_header()
                if self._full and self._bytes(connection, "freelist_count") < GROWTH_BYTES:
                    self._make_room(self._bytes(connection, "page_count") + GROWTH_BYTES)
            except (sqlite3.Error, OSError) as error:
                raise self._failure(error) from error
            self._full = False
            self._journal.prepare()
        self._damage.scan_if_due()

    def set_cap(self, max_bytes: int, on_excess: Callable[[], None]) -> None:
        self._cap, self._on_excess = max_bytes, on_excess

    async def state_bytes(self) -> int:
        try:
            async with self._turn:
                connection = self._connect()
                used = self._bytes(connection, "page_count")
                used -= self._bytes(connection, "freelist_count")
            if used <= self._cap:
                return 0
            return await asyncio.to_thread(scans.state_bytes, self._path)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"the store {self._path} cannot be measured: {error}") from error

    async def close(self) -> None:
        if self._saving:
            self._saving.cancel()
        await self._save_journal()
        if self._emptying:
            await self._emptying
        await self._damage.finish()
        async with self._turn:
            for each in (self._connection, self._files, self._files and self._journal):
                if each:
                    each.close()
            self._connection = self._files = None

    def _start(self) -> SqliteTransaction:
        journal, connection, files = self._journal, self._connection, self._files
        # While rows wait in the journal, the files have just had a full look and soon get another.
        if not (connection and files and journal.records and files.exist()) or self._damage.found:
            connection = self._connect()
        if not self._read_only:
            return SqliteTransaction(connection, self._now_ms(), journal, self._begin)
        tx = SqliteReading(connection, self._now_ms(), journal, self._begin_reading)
        tx.begin()
        return tx

    def _begin(self) -> None:
        connection, journal = self._connect(), self._journal
        self._changes = connection.total_changes
        journal.unchanged.clear()
        connection.execute("BEGIN IMMEDIATE")
        if journal.records:
            connection.executemany(PUT_RECORDS, journal.records)
            connection.executemany(PUT_CALLS, journal.calls.values())

    def _begin_reading(self) -> None:
        connection, recent = self._connect(), self._journal.read()
        connection.execute("BEGIN")
        self._journal.load(recent, connection)

    def _commit(self, tx: SqliteTransaction) -> None:
        journal = self._journal
        if not tx.begun and not (tx.records or tx.calls or tx.durable):
            return
        if not (tx.begun or tx.durable) and journal.add(tx.records, tx.calls):
            self._saving = self._saving or asyncio.create_task(self._save_journal_soon())
            return
        tx.begin()
        if connection := self._connection:
            if self._files and connection.total_changes != self._changes:
                self._make_room(self._bytes(connection, "page_count"))
            connection.execute("COMMIT")
            if self._files and journal.records:
                journal.clear()

    async def _save_journal_soon(self) -> None:
        await asyncio.sleep(_JOURNAL_SECONDS)
        self._saving = None
        await self._save_journal()

    async def _save_journal(self) -> None:
        if self._files and self._journal.records:
            with suppress(StoreError):  # the next transaction meets the fault, and reports it
                async with self.transaction() as tx:
                    await tx.rows("SELECT 1 FROM audit LIMIT 1")  # which needs them in the table

    def _connect(self) -> sqlite3.Connection:
        if self._damage.found:
            raise sqlite3.DatabaseError
        if self._connection is None:
            self._connection = self._open_to_read() if self._read_only else self._open()
        if files := self._files:
            wal_bytes = files.wal_bytes
            if files.look() and not self._emptying:  # by another program
                self._damage.suspect()
                self._check_header()
            if files.wal_bytes > max(self._wal_limit, wal_bytes) and not self._emptying:
                self._emptying = asyncio.create_task(self._empty_wal())
        return self._connection

    def _open_to_read(self) -> sqlite3.Connection:
        # Without a write-ahead log no sidecar is running, and SQLite could not make one here.
        path = self._path
        frozen = not Path(f"{path}-wal").exists() and not os.access(path.parent, os.W_OK)
        uri = f"{path.as_uri()}?mode=ro&immutable={int(frozen)}"
        return sqlite3.connect(uri, uri=True, isolation_level=None)

    def _open(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._path.touch(mode=0o600)
        reserve_of(self._path).unlink(missing_ok=True)
        connection = sqlite3.connect(self._path, timeout=0.05, isolation_level=None)
        try:
            connection.executescript(_PRAGMAS)
            [(self._page_bytes,)] = connection.execute("PRAGMA page_size")
            self._journal.load(self._journal.read(), connection)
            self._files = SqliteFiles(self._path)
        except (sqlite3.Error, OSError):
            connection.close()
            raise
        self._limit_wal(connection, self._files)
        self._journal.prepare()
        return connection

    def _bytes(self, connection: sqlite3.Connection, count: str) -> int:
        return int(connection.execute(f"PRAGMA {count}").fetchone()[0]) * self._page_bytes

    def _make_room(self, size: int) -> None:
        if self._files and self._files.make_room(size) and size > self._cap:
            self._on_excess()

    def _limit_wal(self, connection: sqlite3.Connection, files: SqliteFiles) -> None:
        """An emptied log is cut back to this size, so a larger one is due to be emptied."""
        files.note_own_change()
        self._wal_limit = files.wal_limit(self._cap)
        connection.execute(f"PRAGMA journal_size_limit = {self._wal_limit}")

    def _check_header(self) -> None:
        if self._files and not self._files.has_header():
            self._damage.found = "it is malformed (its first bytes were overwritten)"
            raise sqlite3.DatabaseError

    def _failure(self, error: sqlite3.Error | OSError) -> StoreError:
        """Name the cause, and do what lets the next transaction go on. The caller has the turn."""
        code, failed = getattr(error, "sqlite_errorcode", 0), f"the store {self._path} failed"
        self._damage.note(error)
        disk_is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if self._files:
            self._journal.stop(free_room=disk_is_full or code in _NO_ROOM)
        if self._damage.found:
            return StoreError(f"{failed}: {self._damage.found}. {RECOVERY}")
        if not disk_is_full and code not in _NO_ROOM:
            return StoreError(f"{failed}: {error}")
        self._full = True
        with suppress(sqlite3.Error, OSError):
            self._empty_wal_now()
        cause = error if code == sqlite3.SQLITE_IOERR_WRITE else "its disk is full"
        return StoreError(f"{failed}: {cause}", full=True)

    async def _flush(self, files: SqliteFiles) -> None:
        """The commit stands whatever happens here, so a failure must not pass for a rollback."""
        with suppress(OSError, RuntimeError):  # the latter if no thread can be started
            return await asyncio.to_thread(files.flush)
        # A second fsync could report success for pages that the kernel has dropped. This one
        # writes them again, into the database file.
        async with self._turn:
            try:
                if self._empty_wal_now():
                    return None
                cause = "a reader is in the way"
            except (sqlite3.Error, OSError) as error:
                cause = str(error)
        raise StoreError(
            f"the store {self._path} cannot be flushed: {cause}; the change may have been stored",
            uncertain=True,
        )

    def _empty_wal_now(self) -> bool:
        if self._connection is None or self._files is None:
            return False
        try:
            [(busy, pages, copied)] = self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        finally:
            self._limit_wal(self._connection, self._files)
        return bool(not busy and pages == copied)

    async def _empty_wal(self) -> None:
        """Copy most of the log while decisions go on, and the rest in a turn of its own.

        It starts only when the log has grown since it was last emptied. So no commit can rewind
        the log as the first copy begins, which corrupts the database in SQLite before 3.51.3.
        """
        try:
            # A fault of the disk is reported by the transaction that meets it.
            with (
                suppress(sqlite3.Error, OSError, RuntimeError),
                closing(scans.Checkpoints(self._path)) as checkpoints,
            ):
                await asyncio.to_thread(checkpoints.copy)
                if self._files:  # SQLite flushes the database only after a copy of the whole log
                    await asyncio.to_thread(self._files.flush_ahead)
                async with self._turn:
                    connection = self._connect()
                    await asyncio.to_thread(checkpoints.copy)
                    if self._files:
                        self._limit_wal(connection, self._files)
            await asyncio.sleep(0.05)  # a reader may be keeping the log from being emptied
        finally:
            self._emptying = None
