"""A clock that never runs backwards, so that time never revives what has expired.

A jump forward is believed at once for deciding, and only after a day for deleting: a denial can
be taken back, but records that were pruned because the host said 2099 cannot.
"""

import re
import threading
import time
from pathlib import Path

from admitd.contracts.errors import AdmitdError
from admitd.state.files import write_atomically

PLAUSIBLE_MS = 1_767_225_600_000
"""2026, before which admitd did not exist: an earlier time is from a clock that was not set."""
_MINUTE_MS, _DAY_MS = 60_000, 86_400_000
_MARK = re.compile(rb"\s*(\d{1,14})(?: (\d{1,14}) (\d{1,14}))?\s*")


def wall_ms() -> int:
    return max(time.time_ns() // 1_000_000, 0)


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000


class Clock:
    """Follows the host's clock. While that is behind, counts on from the latest time seen."""

    def __init__(self, path: Path | None = None) -> None:
        """`path` is the file that carries the time from one run to the next."""
        self._path = path
        self._lock = threading.Lock()
        mark = _read_mark(path) if path and path.exists() else None
        self._saved_ms = mark[0] if mark else None
        latest_ms, self._doubt_ms, self._settles_ms = mark or (wall_ms(), 0, 0)
        self._offset = latest_ms - _monotonic_ms()
        self._follow(_DAY_MS)  # a shorter gap is taken for time spent switched off

    def now_ms(self) -> int:
        return self._follow(_MINUTE_MS)

    def doubt_ms(self) -> int:
        """Return how much older than they are things may look, because of recent jumps."""
        self.now_ms()
        return self._doubt_ms

    def is_host_behind(self) -> bool:
        return self.now_ms() - wall_ms() > _MINUTE_MS

    def reset(self) -> None:
        """Go back to the host's time. What the host still claims of a jump stays in doubt."""
        with self._lock:
            wall = wall_ms()
            back_ms = max(_monotonic_ms() + self._offset - wall, 0)
            self._offset -= back_ms
            self._doubt_ms = max(self._doubt_ms - back_ms, 0)
            self._settles_ms = min(self._settles_ms, wall + _DAY_MS)

    def is_save_due(self) -> bool:
        return self._saved_ms is None or abs(self.now_ms() - self._saved_ms) >= _MINUTE_MS

    def save(self) -> None:
        now_ms = self.now_ms()
        if self._path:
            write_atomically(self._path, b"%d %d %d" % (now_ms, self.doubt_ms(), self._settles_ms))
        self._saved_ms = now_ms

    def _follow(self, jump_ms: int) -> int:
        with self._lock:
            # In this order, a pause between the two readings cannot pass for a jump.
            wall, elapsed = wall_ms(), _monotonic_ms()
            lead = wall - elapsed - self._offset
            if lead > 0:
                self._offset += lead
            if lead > jump_ms:
                self._doubt_ms += lead
                self._settles_ms = wall + _DAY_MS
            elif wall >= self._settles_ms:
                self._doubt_ms = 0
            return elapsed + self._offset


def _read_mark(path: Path) -> tuple[int, int, int]:
    """Return the latest time seen, the doubt, and when that ends."""
    if (match := _MARK.fullmatch(path.read_bytes())) is None:
        raise AdmitdError(
            f"{path} is damaged: restore it from a backup, or delete it to start anew"
        )
    return int(match[1]), int(match[2] or 0), int(match[3] or 0)
