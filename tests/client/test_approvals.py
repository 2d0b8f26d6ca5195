import asyncio

import pytest

from admitd import (
    ApprovalRequired,
    AsyncSession,
    Caller,
    Cancellation,
    ClientError,
    InvalidArguments,
    Toolbox,
)

PAYMENT = {"amount": 5}


async def waiting(client):
    """Start a call that needs approval, and return it with a queue of its approvals."""
    asked = asyncio.Queue()
    call = asyncio.create_task(client.admit_and_wait("pay", PAYMENT, on_pending=asked.put))
    return call, asked


@pytest.mark.parametrize("end", ["kill", "stop"])
async def test_the_wait_outlasts_a_restart(sidecar, agent, end):
    call, asked = await waiting(agent)
    approval_id = (await asked.get()).approval_id
    await agent.resolve("pay")
    await asyncio.to_thread(getattr(sidecar, end))
    await asyncio.to_thread(sidecar.start)
    sidecar.approve(approval_id, "user:owner")
    decision = await call
    assert (decision.outcome, decision.approval_id) == ("READY", approval_id)


async def test_a_rejection_carries_its_reason(sidecar, agent):
    decision = await agent.admit_and_wait(
        "pay", PAYMENT, on_pending=lambda d: sidecar.reject(d.approval_id, "user:owner", "Too much")
    )
    assert decision.reason == "APPROVAL_REJECTED"
    assert "Too much" in decision.message


async def test_two_equal_calls_need_two_approvals(sidecar, agent):
    asked = asyncio.Queue()
    calls = [agent.admit_and_wait("pay", PAYMENT, on_pending=asked.put) for _ in range(2)]
    both = asyncio.gather(*calls)
    [first] = {(await asked.get()).approval_id for _ in range(2)}
    sidecar.approve(first, "user:owner")
    second = (await asked.get()).approval_id
    sidecar.approve(second, "user:owner")
    assert {(d.outcome, d.approval_id) for d in await both} == {("READY", first), ("READY", second)}


@pytest.mark.parametrize("wait", [0, 0.1])
async def test_the_wait_has_a_limit(agent, wait):
    decision = await agent.admit_and_wait("pay", PAYMENT, wait=wait)
    assert isinstance(decision, ApprovalRequired)
    assert (await agent.wait_approval(decision.approval_id, wait=wait)).state == "PENDING"


async def test_another_thread_cancels_the_wait(agent):
    cancel = Cancellation()
    with pytest.raises(ClientError) as failure:
        await agent.admit_and_wait(
            "pay", PAYMENT, cancel=cancel, on_pending=lambda _: cancel.cancel()
        )
    assert failure.value.code == "CANCELLED"


async def test_closing_the_session_ends_the_wait(agent):
    call, asked = await waiting(agent)
    await asked.get()
    await agent.close_session()
    assert (await call).reason == "SESSION_CLOSED"


@pytest.mark.parametrize("wait", [None, 0])
@pytest.mark.parametrize(("answer", "outcome"), [(True, "READY"), (False, "DENIED")])
async def test_the_host_confirms(agent, answer, outcome, wait):
    desk = agent.with_caller(Caller("desk", "agent:a"))
    asked = []
    confirm = lambda approval: asked.append((approval.tool, approval.state)) or answer  # noqa: E731
    decision = await desk.admit_and_wait("pay", PAYMENT, confirm=confirm, wait=wait)
    assert asked == [("pay", "PENDING")]
    assert decision.outcome == outcome


async def test_the_text_no_does_not_confirm(agent):
    with pytest.raises(TypeError):
        await agent.with_caller(Caller("desk", "agent:a")).admit_and_wait(
            "pay", PAYMENT, confirm=lambda _: "no"
        )


async def test_the_host_is_not_asked_unless_the_project_allows_it(agent):
    asked = []
    decision = await agent.admit_and_wait("pay", PAYMENT, confirm=asked.append, wait=0.1)
    assert (decision.outcome, asked) == ("APPROVAL_REQUIRED", [])


async def test_a_new_process_resumes_once(sidecar, agent):
    before = agent.with_caller(Caller("demo", "agent:a", cwd="/w", on_behalf_of="user:owner"))
    asked = await before.admit("pay", PAYMENT, facts={"owner": "o"})
    sidecar.approve(asked.approval_id, "user:owner")
    tools = Toolbox()
    tools.fallback(lambda arguments, _: f"paid {arguments['amount']}")
    session = AsyncSession(tools, agent)
    result = await session.resume(asked.approval_id)
    assert (result.text, result.decision.action_digest) == ("paid 5", asked.action_digest)
    again = await session.resume(asked.approval_id)
    assert (again.error_type, "is used" in again.text) == ("denied", True)


async def test_resuming_needs_the_sensitive_arguments_again(sidecar, agent):
    arguments = {"amount": 5, "card": "4242"}
    asked = await agent.admit("pay", arguments)
    sidecar.approve(asked.approval_id, "user:owner")
    later = agent.with_caller(Caller("demo", "agent:a"))
    with pytest.raises(InvalidArguments, match="sensitive"):
        await later.resume(asked.approval_id)
    assert (await later.resume(asked.approval_id, arguments)).arguments == arguments
