"""The steps of one toolbox call, in order. A denial or a crash ends as a Result."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from admitd.client.arguments import Arguments
from admitd.client.digests import strictly_parsed
from admitd.client.errors import ClientError, InvalidArguments
from admitd.client.execution import Execution, describe, failure, log
from admitd.client.options import CallOptions
from admitd.client.tasks import Cancellation, interruptible, invoke
from admitd.client.values import ApprovalRequired, Decision, Draft, DryRun, Ready, Result
from admitd.contracts.reasons import Reason

if TYPE_CHECKING:
    from admitd.client.sessions import AsyncSession


async def run_call(
    session: "AsyncSession", decide: Callable[[], Awaitable[Decision]], cancel: Cancellation
) -> Result:
    decision = None
    async with AsyncExitStack() as held:
        try:
            async with interruptible(cancel):
                decision = await decide()
                if isinstance(decision, Ready):
                    lease = await held.enter_async_context(session.client.hold(decision))
        except ClientError as error:
            result = _not_admitted(error, decision, cancel)
        except Exception as error:
            result = _hook_failed(error, "The tool did not run", decision)
        else:
            if isinstance(decision, Ready):
                result = await Execution(session, decision, cancel, lease).run()
            else:
                result = _not_ready(decision)
    return await _after_hooks(session, result)


async def admit_hooked(
    session: "AsyncSession", name: str, arguments: Arguments, options: CallOptions
) -> Decision:
    if hooks := session.toolbox._before:
        draft = Draft(
            tool=await _real_name(session, name, options),
            arguments=strictly_parsed(arguments)[0],
            facts=strictly_parsed(options.get("facts"))[0],
        )
        for hook in hooks:
            # Ignoring a returned value would admit the call without the change that was meant.
            if await invoke(hook, draft) is not None:
                raise TypeError("a before-hook must change the draft, and return None")
        arguments, options = draft.arguments, {**options, "facts": draft.facts}
    return await session.client.admit_and_wait(name, arguments, **options)


async def _real_name(session: "AsyncSession", name: str, options: CallOptions) -> str:
    """Look behind an alias or an exported name, so that neither escapes a hook."""
    if name in session.toolbox._handlers:
        return name
    try:
        tool = await session.client.resolve(
            name, version=options.get("version", ""), format=options.get("format")
        )
    except ClientError as error:
        if error.unavailable:
            raise
        return name  # Admit will deny it, and record that.
    return tool.name


async def _after_hooks(session: "AsyncSession", result: Result) -> Result:
    decision = result.decision
    for hook in session.toolbox._after:
        try:
            changed = await invoke(hook, result)
            if not isinstance(changed, Result | None):
                raise TypeError("an after-hook must return a Result or None")
        except Exception as error:
            # The hook may be there to redact, so the output is withheld.
            what = "The tool ran" if result.attempts else "The tool did not run"
            return _hook_failed(error, what, decision, result.attempts)
        result = changed or result
    return result


def _hook_failed(error: Exception, what: str, decision: Decision | None, runs: int = 0) -> Result:
    log.warning("a hook failed", exc_info=error)
    return failure("hook_error", f"{what}, and a hook failed: {describe(error)}", decision, runs)


def _not_ready(decision: Decision) -> Result:
    if isinstance(decision, ApprovalRequired):
        text = f"This call is waiting for approval {decision.approval_id}. {decision.message}"
        return failure("approval_required", text.strip(), decision)
    if isinstance(decision, DryRun):
        return failure("denied", "A dry run is never run.", decision)
    kind = "unavailable" if decision.reason == Reason.UNAVAILABLE else "denied"
    return failure(kind, decision.message or "The call was denied.", decision)


def _not_admitted(error: ClientError, decision: Decision | None, cancel: Cancellation) -> Result:
    if cancel.cancelled:
        return failure("cancelled", "The call was cancelled before it ran.", decision)
    if isinstance(error, InvalidArguments):
        return failure("invalid_arguments", str(error), decision)
    if error.code in ("RESOURCE_EXHAUSTED", "ABORTED"):
        return failure("busy", error.details, decision)
    if error.code in ("PERMISSION_DENIED", "FAILED_PRECONDITION", "NOT_FOUND"):
        return failure("denied", error.details, decision)
    return failure("unavailable", f"The tool did not run: {error}", decision)
