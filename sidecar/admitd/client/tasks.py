"""Where threads and the event loop meet: cancellation, and users' functions of either kind."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar

from admitd.client.errors import ClientError

R = TypeVar("R")

_running: set[asyncio.Task[Any]] = set()


class Cancellation:
    """Stops the calls that it is given to. Any thread may use it."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._listeners: dict[object, Callable[[], object]] = {}

    @property
    def cancelled(self) -> bool:
        return self._event.is_set()

    def cancel(self) -> None:
        self._event.set()
        for listener in self._listeners.copy().values():
            listener()

    def wait(self, seconds: float | None = None) -> bool:
        """Block until cancelled or for this long, and tell whether it was cancelled."""
        return self._event.wait(seconds)


@contextmanager
def on_cancel(cancel: Cancellation | None, listener: Callable[[], object]) -> Iterator[None]:
    """Call `listener` at least once, on any thread, if `cancel` is or gets cancelled."""
    cancel, key = cancel or Cancellation(), object()
    cancel._listeners[key] = listener
    try:
        if cancel.cancelled:
            listener()
        yield
    finally:
        del cancel._listeners[key]


@asynccontextmanager
async def interruptible(cancel: Cancellation | None) -> AsyncIterator[None]:
    """Interrupt the block when `cancel` is cancelled, and raise a ClientError."""
    loop, inside = asyncio.get_running_loop(), True
    cancelled = ClientError("the call was cancelled", "CANCELLED")
    if cancel is not None and cancel.cancelled:
        raise cancelled

    def interrupt() -> None:
        if inside and not scope.expired():
            scope.reschedule(0)

    try:
        async with asyncio.timeout(None) as scope:
            with on_cancel(cancel, lambda: loop.call_soon_threadsafe(interrupt)):
                yield
    except TimeoutError:
        if not scope.expired():
            raise
        raise cancelled from None
    finally:
        inside = False


def spawn(work: Coroutine[Any, Any, R]) -> asyncio.Task[R]:
    """Start a task that runs to its end even if nobody keeps it."""
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task


async def invoke(function: Callable[..., Any], *arguments: Any, patient: bool = False) -> Any:
    """Await a coroutine function, and run any other on a thread of its own.

    A thread cannot be cancelled. If `patient`, a cancelled call ends only once its thread has.
    """
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*arguments)
        thread = asyncio.wrap_future(_start_thread(function, arguments))
        try:
            value, error = await asyncio.shield(thread)
        except asyncio.CancelledError:
            if patient:
                with suppress(asyncio.CancelledError):
                    await thread
            raise
        if error is not None:
            raise error
        return await value if inspect.isawaitable(value) else value
    except SystemExit as error:
        # It would end the event loop, and every other call with it.
        raise RuntimeError(f"it tried to exit with status {error.code}") from error
    except asyncio.CancelledError as error:
        # One that awaits a task that it has cancelled has failed, and stops nothing else.
        if (task := asyncio.current_task()) is not None and not task.cancelling():
            raise RuntimeError("it raised CancelledError") from error
        raise


def _start_thread(
    function: Callable[..., Any], arguments: tuple[Any, ...]
) -> Future[tuple[Any, BaseException | None]]:
    # No pool: nested calls would deadlock in a full one, and a stuck handler would block the exit.
    future: Future[tuple[Any, BaseException | None]] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result((function(*arguments), None))
        except BaseException as error:
            future.set_result((None, error))

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future
