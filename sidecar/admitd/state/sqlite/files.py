"""The files of an open SQLite store: room for them, flushing them, and signs of outside changes.

A full disk must not stop the deletions that would make room. So the database file is made large
enough before each commit, which means that the write-ahead log can always be emptied into it and
used again, and the log is never cut back below the size that a small transaction needs.
"""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from admitd.contracts.sizes import KIB, MIB
from admitd.state.files import sync

GROWTH_BYTES = 64 * KIB
_LEAST_WAL_BYTES, _MOST_WAL_BYTES = 256 * KIB, 16 * MIB
_INDEX_BYTES = 32 * KIB
"""Of the log's index, the `-shm` file."""
_HEADER = b"SQLite format 3\0"


def reserve_of(path: Path) -> Path:
    """Name the file that keeps the log's room while the store is closed."""
    return Path(f"{path}-reserve")


def _allocate(handle: int, start: int, end: int) -> None:
    if end > start and hasattr(os, "posix_fallocate"):  # macOS has none
        os.posix_fallocate(handle, start, end - start)


class SqliteFiles:
    """Holds both files open, so that nothing after a commit needs a new file descriptor.

    Close it only after every connection: closing any handle of a file drops SQLite's locks on it.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._wal_path = str(path), f"{path}-wal"
        sync(path.parent)
        with ExitStack() as stack:
            self._wal = os.open(self._wal_path, os.O_RDWR)
            stack.callback(os.close, self._wal)
            self._main = os.open(path, os.O_RDWR)
            stack.pop_all()
        with suppress(OSError):
            _allocate(self._wal, os.fstat(self._wal).st_size, _LEAST_WAL_BYTES)
        self._inodes = os.fstat(self._main).st_ino, os.fstat(self._wal).st_ino
        self._size = self._written_ns = self.wal_bytes = 0
        self.note_own_change()

    def look(self) -> bool:
        """Take the sizes anew, and tell whether the database file was written since last noted."""
        main, wal = os.stat(self._path), os.stat(self._wal_path)  # noqa: PTH116
        # SQLite would go on writing to a deleted file, and the records would be lost.
        if self._inodes != (main.st_ino, wal.st_ino):
            raise OSError("its files were replaced; restart the sidecar")
        written = (main.st_size, main.st_mtime_ns) != (self._size, self._written_ns)
        self._size, self._written_ns, self.wal_bytes = main.st_size, main.st_mtime_ns, wal.st_size
        return written

    def exist(self) -> bool:
        return os.access(self._path, os.F_OK) and os.access(self._wal_path, os.F_OK)

    def note_own_change(self) -> None:
        main = os.fstat(self._main)
        self._size, self._written_ns = main.st_size, main.st_mtime_ns
        self.wal_bytes = os.fstat(self._wal).st_size

    def has_header(self) -> bool:
        return os.pread(self._main, len(_HEADER), 0) == _HEADER

    def make_room(self, size: int) -> bool:
        """Make the database file at least this large, and tell whether it had to grow."""
        if size <= self._size:
            return False
        try:
            try:  # in large steps, since each costs as much as a batch of decisions
                _allocate(self._main, self._size, size + GROWTH_BYTES + min(size // 16, 4 * MIB))
            except OSError:
                _allocate(self._main, self._size, size + GROWTH_BYTES)
        finally:
            self.note_own_change()
        return True

    def wal_limit(self, cap: int) -> int:
        """Return the size at which to empty the log: a small share of the cap and of the disk."""
        disk = os.fstatvfs(self._wal)
        room = disk.f_bavail * disk.f_frsize + self.wal_bytes
        return max(_LEAST_WAL_BYTES, min(_MOST_WAL_BYTES, cap // 8, room // 8))

    def flush(self) -> None:
        """Do what `synchronous = FULL` adds to a commit."""
        os.fsync(self._wal)

    def flush_ahead(self) -> None:
        """Write out both files, so that the flush that callers must wait for has little to do."""
        os.fsync(self._main)
        sync(Path(self._wal_path))  # not by `_wal`, which must be left to tell `flush` of a failure

    def close(self) -> None:
        os.close(self._main)
        os.close(self._wal)
        if not Path(self._wal_path).exists():  # SQLite removes it at a clean end
            reserve = reserve_of(Path(self._path))
            with suppress(OSError), open(reserve, "wb", opener=_private) as file:
                _allocate(file.fileno(), 0, _LEAST_WAL_BYTES + _INDEX_BYTES)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
