"""Reads a few requests at a time.

gRPC tells a message's size only once it holds all of it. Until a read starts, flow control keeps
the rest of a large message with its sender. So only the number of reads can bound what arrives.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from admitd.server.intake import LARGE_BYTES, Intake

_LOOK_SECONDS = 0.02
_BUSY_SECONDS = 0.002
"""The CPU time of gRPC's threads between two looks that shows that bytes are arriving."""
_QUIET_LOOKS, _WARY_LOOKS, _BUSY_LOOKS = 1, 8, 25
"""How many a read gets: if no bytes arrive, if so but large messages are about, and at most."""
_WARY_SECONDS = 1


class Reads:
    def __init__(self, intake: Intake, at_once: int) -> None:
        self._started = intake.reads_started
        self._running: set[object] = set()
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._at_once = self._most = at_once
        self._looks = 0
        """Since a read last ended."""
        self._watching, self._wary_until = False, 0.0

    async def read(self, start: Callable[[], Awaitable[Any]]) -> Any:
        waits = len(self._running) >= self._most
        place = self._queue() if waits else start
        try:
            if isinstance(place, asyncio.Future):
                await place
            else:
                self._running.add(place)
            data = await start()
            if type(data) is bytes and len(data) > LARGE_BYTES:
                self._most, self._wary_until = self._at_once, time.monotonic() + _WARY_SECONDS
            return data
        finally:
            self._running.discard(place)
            if self._waiting:
                self._looks = 0
                self._start_next()

    def _queue(self) -> asyncio.Future[None]:
        self._waiting.append(place := asyncio.get_running_loop().create_future())
        self._started.clear()
        if not self._watching:
            self._watching, self._looks = True, 0
            self._look_later()
        return place

    def _start_next(self) -> None:
        while self._waiting and len(self._running) < self._most:
            if not (place := self._waiting.popleft()).done():
                self._running.add(place)
                place.set_result(None)
        if not self._waiting:
            self._most = self._at_once
            self._started.set()

    def _look_later(self) -> None:
        asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look, _others_seconds())

    def _look(self, used_before: float) -> None:
        """A sender that has gone quiet must hold nobody up. Such senders come in crowds."""
        if not self._waiting:
            self._watching = False
            return
        quiet = _others_seconds() - used_before < _BUSY_SECONDS
        looks = _WARY_LOOKS if time.monotonic() < self._wary_until else _QUIET_LOOKS
        if self._looks >= (looks if quiet else _BUSY_LOOKS):
            self._running.clear()
            self._most *= 2
            self._start_next()
        self._looks += 1
        self._look_later()


def _others_seconds() -> float:
    return time.process_time() - time.thread_time()
