"""A clock that never runs backwards, so that time never revives what has expired."""

import time

_JUMP_MS = 60_000
_SETTLING_MS = 86_400_000


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000


class Clock:
    """Follows the host's clock. While that is behind, counts on from the latest time seen."""

    def __init__(self, latest_seen_ms: int = 0) -> None:
        self._offset = max(latest_seen_ms, wall_ms()) - _monotonic_ms()
        self._settled_at = 0

    def now_ms(self) -> int:
        elapsed, wall = _monotonic_ms(), wall_ms()
        if (lead := wall - elapsed - self._offset) > 0:
            self._offset += lead
            if lead > _JUMP_MS:
                self._settled_at = elapsed + _SETTLING_MS
        return elapsed + self._offset

    def jumped_lately(self) -> bool:
        """After a jump forward, things look older than they are."""
        return _monotonic_ms() < self._settled_at

    def is_host_behind(self) -> bool:
        return self.now_ms() - wall_ms() > _JUMP_MS

    def reset(self) -> None:
        self._offset = wall_ms() - _monotonic_ms()
