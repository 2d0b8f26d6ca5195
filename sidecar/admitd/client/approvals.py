"""Takes a call through the wait for a person."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

from msgspec.structs import replace

from admitd.client.arguments import Arguments, object_text
from admitd.client.errors import ClientError, InvalidArguments
from admitd.client.options import CallOptions
from admitd.client.tasks import interruptible, invoke
from admitd.client.values import ApprovalRequired, Decision

if TYPE_CHECKING:
    from admitd.client.async_client import AsyncClient


async def admit_and_wait(
    client: "AsyncClient", tool: str, arguments: Arguments, **options: Unpack[CallOptions]
) -> Decision:
    admit: dict[str, Any] = dict(options)
    wait, cancel, confirm, on_pending = (
        admit.pop(name, None) for name in ("wait", "cancel", "confirm", "on_pending")
    )
    # Written once, so that each Admit names the same action whatever happens to the caller's dicts.
    text = object_text(arguments)
    admit["facts"] = object_text(admit.get("facts"), "facts")
    admit["call_id"] = admit.get("call_id") or client._next_call_id()
    end = None if wait is None else asyncio.get_running_loop().time() + wait
    awaited = ""
    async with interruptible(cancel):
        while True:
            decision = await client.admit(tool, text, **admit)
            # A new id means that an equal call used the approval first: this one waits again.
            if not isinstance(decision, ApprovalRequired) or decision.approval_id == awaited:
                return decision
            awaited = decision.approval_id
            if on_pending is not None:
                await invoke(on_pending, decision)
            # Not waiting for the approvers leaves the runtime's own user time to answer.
            if confirm is not None and decision.host_approval and wait == 0:
                if not await _confirmed(client, decision, confirm):
                    return decision
            elif wait == 0 or not await _decided(client, decision, confirm, end):
                return decision


async def _decided(
    client: "AsyncClient",
    decision: ApprovalRequired,
    confirm: Callable[..., Any] | None,
    end: float | None,
) -> bool:
    """Tell whether the approval was settled by `end`, so that another Admit will say how."""
    try:
        async with asyncio.timeout_at(end) as limit:
            if confirm is not None and decision.host_approval:
                await _confirmed(client, decision, confirm)
            approval = await client.wait_approval(decision.approval_id)
    except TimeoutError:
        if not limit.expired():
            raise
        return False
    return approval.state in ("APPROVED", "REJECTED", "USED", "CANCELLED")


async def _confirmed(
    client: "AsyncClient", decision: ApprovalRequired, confirm: Callable[..., Any]
) -> bool:
    """Ask the runtime's user, and tell whether they answered."""
    answer = await invoke(confirm, await client.wait_approval(decision.approval_id, wait=0))
    if answer is None:
        return False
    if not isinstance(answer, bool):
        raise TypeError(f"`confirm` must return True, False or None, not {type(answer).__name__}")
    try:
        await client.confirm_approval(decision.approval_id, answer)
    except ClientError as error:
        # Someone else decided first. Their answer stands, unless this user said no.
        if error.code != "FAILED_PRECONDITION" or not answer:
            raise
    return True


async def resume(
    client: "AsyncClient", approval_id: str, arguments: Arguments, options: CallOptions
) -> Decision:
    approval = await client._approval(replace(client.caller, session=""), approval_id, 0)
    # Admitting these would silently ask again, perhaps for a call that has run already.
    if approval.state == "EXPIRED" or (approval.state == "USED" and not options.get("call_id")):
        message = f"approval {approval_id} is {approval.state.lower()}, and cannot be resumed"
        raise ClientError(message, "FAILED_PRECONDITION")
    if arguments is None:
        if approval.masked:
            raise InvalidArguments(
                f"approval {approval_id} has sensitive arguments: pass the arguments to resume it"
            )
        arguments = approval.arguments_json
    options = {"version": approval.version, "facts": approval.facts_json, **options}
    return await admit_and_wait(
        client.with_caller(approval.caller), approval.tool, arguments, **options
    )
