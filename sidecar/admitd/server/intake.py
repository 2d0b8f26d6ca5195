"""Bounds the bytes of requests in flight, and has large ones take turns. Every edge shares one.

A request that is alone is always served. One that is refused here has had no effect.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from admitd.contracts.sizes import KIB, MIB
from admitd.engine.errors import BusyError
from admitd.engine.time_slices import give_way
from admitd.server.allocator import return_large_blocks

_T = TypeVar("_T")

SMALL_BYTES = 16 * KIB
"""A request up to this size costs no more than its call does, and is not counted."""
LARGE_BYTES = 128 * KIB
_POOL_BYTES = 32 * MIB
_RETRY_MS = 200
_READS_FIRST_SECONDS = 0.5
_WORK_SECONDS = 0.025
"""After this much work on large requests, the small ones that have piled up go first."""


class Intake:
    def __init__(self) -> None:
        self._held = {True: 0, False: 0}
        """By whether they take turns, so that a flood of those refuses no other request."""
        self._turn = asyncio.Lock()
        self._worked = self._rested_at = 0.0
        """The seconds spent on large requests in a row, and when a gap would end that row."""
        self.reads_started = asyncio.Event()
        """Clear while an edge has requests that wait to be read, since some may be small."""
        self.reads_started.set()

    async def run(self, size: int, brief: bool, work: Callable[[], Awaitable[_T]]) -> _T:
        """`brief` says that the work waits for no other call, so that it can be given a turn."""
        in_turn = brief and size > LARGE_BYTES
        self._hold(in_turn, size)
        try:
            return await (self._in_turn(work) if in_turn else work())
        finally:
            self._held[in_turn] -= size

    def reserve(self, size: int) -> None:
        """Count the part of a request that has arrived, until `release`."""
        self._hold(size > LARGE_BYTES, size)

    def release(self, size: int) -> None:
        self._held[size > LARGE_BYTES] -= size

    def _hold(self, in_turn: bool, size: int) -> None:
        if self._held[in_turn] + size > _POOL_BYTES:
            message = "too many large requests are in flight: send this one again in a moment"
            raise BusyError(message, _RETRY_MS)
        if size > SMALL_BYTES:
            return_large_blocks()
        self._held[in_turn] += size

    async def _in_turn(self, work: Callable[[], Awaitable[_T]]) -> _T:
        async with self._turn:
            loop = asyncio.get_running_loop()
            if loop.time() >= self._rested_at:
                self._worked = 0.0
            elif self._worked > _WORK_SECONDS:
                await give_way()
                self._worked = 0.0
            with suppress(TimeoutError):
                async with asyncio.timeout(_READS_FIRST_SECONDS):
                    await self.reads_started.wait()
            began = loop.time()
            try:
                return await work()
            finally:
                took = loop.time() - began
                self._worked, self._rested_at = self._worked + took, began + 2 * took
