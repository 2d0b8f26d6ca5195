"""Work that reads much of a SQLite store. Each runs in a thread, on a connection of its own."""

import sqlite3
from contextlib import closing
from pathlib import Path


def _connect(path: Path, mode: str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True))


class Checkpoints:
    """Copies the write-ahead log into the database, from any thread.

    One connection does each copy, since Linux tells of a failed write only those who had the file
    open when another was told.
    """

    def __init__(self, path: Path) -> None:
        uri = f"{path.as_uri()}?mode=rw"
        self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)

    def copy(self) -> None:
        self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        self._connection.close()


def find_damage(path: Path) -> str:
    """Return the first fault in the structure of the database, or nothing."""
    with _connect(path, "ro") as connection:
        connection.execute("PRAGMA cache_size = -64")
        [(found,)] = connection.execute("PRAGMA quick_check(1)")
    return "" if found == "ok" else f"it is malformed ({found.splitlines()[-1]})"


def state_bytes(path: Path) -> int:
    """Add up the values in every table but the audit log."""
    with _connect(path, "ro") as connection:
        connection.execute("PRAGMA cache_size = -64")
        sums = connection.execute(
            """SELECT t.name, group_concat('total(length(CAST("' || c.name || '" AS BLOB)))', '+')
            FROM sqlite_master AS t, pragma_table_info(t.name) AS c
            WHERE t.type = 'table' AND t.name <> 'audit' GROUP BY t.name"""
        ).fetchall()
        return sum(
            int(connection.execute(f'SELECT {total} FROM "{table}"').fetchone()[0])
            for table, total in sums
        )
