"""Work that repeats. A chore that fails is logged and tried again."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from admitd.contracts.errors import AdmitdError
from admitd.engine.log import log

Chore = Callable[[], Awaitable[None]]


async def every(seconds: float, chore: Chore) -> None:
    cause = ""
    while True:
        await asyncio.sleep(seconds)
        cause = await attempt(chore, known_cause=cause)


async def attempt(chore: Chore, known_cause: str = "") -> str:
    """Return why the chore failed, if it did. A cause that is known is not logged again."""
    try:
        await chore()
    except Exception as error:
        if str(error) != known_cause:
            expected = isinstance(error, AdmitdError | OSError)
            log.warning("upkeep failed", cause=str(error), exc_info=not expected)
        return str(error)
    return ""


async def cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
