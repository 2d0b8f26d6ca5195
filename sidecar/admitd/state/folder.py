"""The state folder: what belongs to one sidecar, even where the store is shared."""

import fcntl
import os
import re
import secrets
from collections.abc import Callable
from pathlib import Path

import msgspec

from admitd.contracts.errors import AdmitdError
from admitd.snapshot.keys import generate_key, private_pem
from admitd.snapshot.trust import Floor
from admitd.state.files import write_atomically


class FolderError(AdmitdError):
    """The state folder cannot be used."""


def lock_file(path: Path) -> int | None:
    """Take a lock that ends with the process. Return its handle, or None if another has it."""
    handle = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        return None
    return handle


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / "state.db"
        self.last_good = path / "last-good.snapshot"
        self.receipt_key = path / "receipt.key"
        self.jwks = path / "receipt.jwks.json"
        self.clock = path / "clock"
        self._floor = path / "floor.json"

    def claim(self) -> int:
        """Make the folder if need be, and keep other sidecars out until the handle is closed."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle = lock_file(self.path / "lock")
        if handle is None:
            raise FolderError(f"another sidecar is using the state folder {self.path}")
        return handle

    def sidecar_id(self) -> str:
        return self._hex("id", 8)

    def sealing_key(self) -> bytes:
        return bytes.fromhex(self._hex("sealing.key", 32))

    def ensure_receipt_key(self) -> Path:
        self._ensure(self.receipt_key, lambda: private_pem(generate_key()))
        return self.receipt_key

    def read_floor(self) -> Floor | None:
        if not self._floor.exists():
            return None
        try:
            return msgspec.json.decode(self._floor.read_bytes(), type=Floor)
        except (msgspec.DecodeError, UnicodeError):
            raise self._damaged(self._floor) from None

    def write_floor(self, floor: Floor) -> None:
        write_atomically(self._floor, msgspec.json.encode(floor))

    def _hex(self, name: str, size: int) -> str:
        path = self.path / name
        self._ensure(path, lambda: secrets.token_hex(size).encode())
        text = path.read_text(errors="replace").strip()
        if not re.fullmatch(f"[0-9a-f]{{{2 * size}}}", text):
            raise self._damaged(path)
        return text

    def _ensure(self, path: Path, make: Callable[[], bytes]) -> None:
        if not path.exists():
            write_atomically(path, make())

    def _damaged(self, path: Path) -> FolderError:
        return FolderError(
            f"{path} is damaged: restore it from a backup, or delete it to start anew"
        )
