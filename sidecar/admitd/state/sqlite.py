"""SQLite, in the state folder.

Statements run on the event loop: each takes microseconds, and a hop to a thread would take longer.
Only the wait for the disk, after a durable commit, leaves the loop.
"""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import orjson

from admitd.state.database import Row, StoreError, Transaction
from admitd.state.files import sync

_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 33554432;
"""


class _Transaction:
    def __init__(self, connection: sqlite3.Connection, now_ms: int) -> None:
        self._connection = connection
        self.now_ms = now_ms
        self.durable = False

    async def lock(self, keys: Collection[str]) -> None:
        """The whole database is locked already."""

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    async def rows_in(self, sql: str, keys: Collection[str]) -> list[Row]:
        sql = sql.replace("IN (?)", "IN (SELECT value FROM json_each(?))")
        return self._connection.execute(sql, (orjson.dumps(list(keys)).decode(),)).fetchall()

    async def run(self, sql: str, *parameters: object) -> int:
        return self._connection.execute(sql, parameters).rowcount

    async def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        self._connection.executemany(sql, rows)


class Sqlite:
    kind = "sqlite"
    shared = False
    keyed_table = "WITHOUT ROWID"

    def __init__(self, path: Path, now_ms: Callable[[], int], *, read_only: bool = False) -> None:
        self._path = str(path.absolute())
        self._now_ms = now_ms
        self._read_only = read_only
        self._turn = asyncio.Lock()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        try:
            async with self._turn:
                connection = self._connect()
                connection.execute("BEGIN" if self._read_only else "BEGIN IMMEDIATE")
                try:
                    transaction = _Transaction(connection, self._now_ms())
                    yield transaction
                    connection.execute("COMMIT")
                finally:
                    if connection.in_transaction:
                        connection.execute("ROLLBACK")
            if transaction.durable:
                await asyncio.to_thread(self._flush)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"the store {self._path} failed: {error}") from error

    async def close(self) -> None:
        async with self._turn:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = self._open()
            self._inode = os.stat(self._path).st_ino  # noqa: PTH116
        # SQLite would go on writing to a deleted file, and the records would be lost.
        elif os.stat(self._path).st_ino != self._inode:  # noqa: PTH116
            raise OSError("the file was replaced; restart the sidecar")
        return self._connection

    def _open(self) -> sqlite3.Connection:
        path = Path(self._path)
        if self._read_only:
            # Without a write-ahead log no sidecar is running, and SQLite could not make one here.
            frozen = not Path(f"{path}-wal").exists() and not os.access(path.parent, os.W_OK)
            uri = f"{path.as_uri()}?mode=ro&immutable={int(frozen)}"
            return sqlite3.connect(uri, uri=True, isolation_level=None)
        if not path.exists():
            path.touch(mode=0o600)
        connection = sqlite3.connect(path, timeout=0.05, isolation_level=None)
        try:
            connection.executescript(_PRAGMAS)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _flush(self) -> None:
        """Do what `synchronous = FULL` adds to a commit. SQLite holds no lock on this file."""
        sync(Path(f"{self._path}-wal"))
        sync(Path(self._path).parent)
