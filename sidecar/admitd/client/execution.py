"""Runs a ready call under its lease: attempts, timeouts, cancellation and completion."""

import asyncio
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from admitd.client.context import Context, ToolError, TransientError
from admitd.client.errors import ClientError
from admitd.client.tasks import Cancellation, interruptible, invoke, on_cancel, spawn
from admitd.client.values import Completion, Decision, Output, Ready, Result

if TYPE_CHECKING:
    from admitd.client.sessions import AsyncSession

_GRACE_SECONDS = 1.0
# For a stopped call that the sidecar could not complete.
_STOPPED = {
    "cancelled": "The call was cancelled.",
    "lease_lost": "The call lost its lease and was stopped.",
    "timeout": "The tool timed out.",
}

log = logging.getLogger("admitd")


def failure(error_type: str, text: str, decision: Decision | None, attempts: int = 0) -> Result:
    """Make the result of a call that the sidecar did not complete."""
    data = text.encode(errors="replace")
    return Result(data.decode(), error_type, False, len(data), len(data), attempts, {}, decision)


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"


class Execution:
    def __init__(
        self, session: "AsyncSession", decision: Ready, cancel: Cancellation, lease: Cancellation
    ) -> None:
        self._session = session
        self._decision = decision
        self._cancel = cancel
        self._lease = lease

    async def run(self) -> Result:
        stop = Cancellation()
        with on_cancel(self._cancel, stop.cancel), on_cancel(self._lease, stop.cancel):
            attempt = 1
            while True:
                output = self._stopped() or await self._attempt(attempt, stop)
                completion = await self._complete(output, attempt)
                if not completion.retry:
                    return completion.result
                with suppress(ClientError):
                    async with interruptible(stop):
                        await asyncio.sleep(completion.retry_after_ms / 1000)
                attempt += 1

    def _stopped(self) -> Output | None:
        if self._cancel.cancelled:
            return Output(error_type="cancelled")
        if self._lease.cancelled:
            return Output(error_type="lease_lost")
        return None

    async def _attempt(self, attempt: int, stop: Cancellation) -> Output:
        context = Context(self._session, self._decision, attempt)
        seconds = self._decision.timeout_seconds
        work = spawn(self._handle(context))
        with suppress(ClientError):
            async with interruptible(stop):
                await asyncio.wait([work], timeout=seconds)
        # A handler that finished has taken effect, so a late cancellation does not hide its output.
        if work.done() and not work.cancelled() and not self._lease.cancelled:
            return work.result()
        output = self._stopped() or Output(f"it may take {seconds} s", error_type="timeout")
        context.cancel.cancel()
        work.cancel()
        # The lease is kept until the handler has really stopped, or had its chance to.
        await asyncio.wait([work], timeout=_GRACE_SECONDS)
        return output

    async def _handle(self, context: Context) -> Output:
        try:
            handler = self._session.toolbox._bind(context)
            if handler is None:
                return Output(self._decision.tool, error_type="no_handler")
            value = await invoke(handler, patient=True)
        except Exception as error:
            log.debug("the handler of %s failed", self._decision.tool, exc_info=True)
            kind = "transient" if isinstance(error, TransientError) else "tool_error"
            return Output(describe(error), error_type=kind)
        if isinstance(value, Output):
            return value
        return Output(value) if isinstance(value, str) else Output(json=value)

    async def _complete(self, output: Output, attempt: int) -> Completion:
        client, decision = self._session.client, self._decision
        try:
            try:
                return await client.complete(decision, output)
            except ClientError as error:
                if error.code != "INVALID_ARGUMENT":
                    raise
                unfit = Output(f"it ran, but {error.details}", error_type="tool_error")
                return await client.complete(decision, unfit)
        except ClientError as error:
            if output.error_type in _STOPPED:
                result = failure(output.error_type, _STOPPED[output.error_type], decision, attempt)
            else:
                text = f"The tool ran, but its outcome could not be recorded: {error}"
                result = failure("unavailable", text, decision, attempt)
            return Completion(result, retry=False, retry_after_ms=0)
