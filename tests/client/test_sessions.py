"""What is Python's own in a toolbox session. The shared behaviour is in tests/conformance."""

import asyncio
import contextvars
import sys
import threading
import time

import pytest
from msgspec.structs import replace

from admitd import (
    AsyncClient,
    AsyncSession,
    Caller,
    Client,
    Output,
    Session,
    Toolbox,
    ToolError,
    real_path,
)


@pytest.fixture
def tools():
    return Toolbox(check=False)


@pytest.fixture
async def session(tools, service):
    async with AsyncSession(tools, service) as session:
        yield session


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("handler", "error_type", "text"),
    [
        (lambda: {"a": (1, 2)}, "", '{"a":[1,2]}'),
        (lambda: "half \ud83d", "", "half ?"),
        (lambda: asyncio.sleep(0, "awaited"), "", "awaited"),
        (lambda: fail(ToolError("No such order.")), "tool_error", "No such order."),
        (lambda: {}["k"], "tool_error", "KeyError: 'k'"),
        (lambda: sys.exit(3), "tool_error", "status 3"),
        (lambda: next(iter([])), "tool_error", "StopIteration"),
        (lambda: fail(asyncio.CancelledError()), "tool_error", "CancelledError"),
        (lambda: fail(ValueError("x" * 20_000_000)), "tool_error", "xxx"),
        (lambda: {"n": float("nan")}, "tool_error", "cannot write the output"),
        (object, "tool_error", "cannot write the output"),
        (lambda: Output(metadata={"k": "x" * 20_000}), "tool_error", "it ran, but"),
        (lambda: Output(5), "tool_error", "not a string"),
        (lambda: ["x" * 20_000_000], "", 'xx"]'),
    ],
)
async def test_whatever_a_handler_does_is_a_result(tools, session, handler, error_type, text):
    tools.fallback(lambda *_: handler())
    result = await session.call("echo")
    assert (result.error_type, result.attempts) == (error_type, 1)
    assert text in result.text


async def test_calls_that_never_run(tools, session, agent):
    assert (await session.call("echo")).error_type == "no_handler"
    tools.fallback(lambda *_: pytest.fail("it ran"))
    assert (await session.call("echo", {"n": float("nan")})).error_type == "invalid_arguments"
    assert (await session.call("echo", dry_run=True)).error_type == "denied"
    pending = await AsyncSession(tools, agent, wait=0).call("pay")
    assert pending.error_type == "approval_required"
    assert pending.decision.approval_id in pending.text
    await session.close()
    assert (await session.call("echo")).error_type == "cancelled"


async def test_without_a_sidecar_nothing_runs(tools, short_dir):
    runs = []
    tools.fallback(lambda *_: runs.append(1))
    async with AsyncClient(socket=short_dir / "none.sock", timeout=0.1) as client:
        result = await AsyncSession(tools, client).call("echo")
    assert (result.error_type, runs) == ("unavailable", [])
    assert "none.sock" in result.text


async def test_the_text_says_so_if_the_tool_ran_but_was_not_recorded(tools, service):
    @tools.fallback
    async def handler(arguments, context):
        await service.close()

    result = await AsyncSession(tools, service).call("echo")
    assert (result.error_type, result.attempts) == ("unavailable", 1)
    assert "The tool ran" in result.text


async def test_rich_output_comes_back_unless_the_sidecar_refused_it(tools, session):
    image = object()
    tools.fallback(lambda arguments, _: Output("see", rich=image, **arguments))
    assert (await session.call("total", {"json": {"sum": 1}})).output.rich is image
    assert (await session.call("total", {"error_type": "tool_error"})).output.rich is image
    refused = await session.call("total", {"json": {"sum": "x"}})
    assert (refused.error_type, refused.output) == ("invalid_output", None)


async def test_a_hook_sees_the_real_name_behind_an_alias(tools, session, tmp_path):
    (tmp_path / "notes").symlink_to(".env")

    @tools.before
    def resolve_links(draft):
        if draft.tool == "doc.read":
            draft.arguments["path"] = real_path(draft.arguments["path"], tmp_path)

    mine = {"path": "notes"}
    assert "No secrets." in (await session.call("cat", mine)).text
    assert mine == {"path": "notes"}
    assert (await session.call("cat", "{}")).error_type == "hook_error"
    assert (await session.call("cat", '{"path":"a","path":"b"}')).error_type == "invalid_arguments"


async def test_a_hook_sets_facts_and_may_return_nothing(tools, session):
    tools.fallback(lambda _, context: context.decision.action_digest)
    stated = await session.call("echo", facts={"owner": "a"})
    tools.before(lambda draft: draft.facts.update(owner="a"))
    assert (await session.call("echo")).text == stated.text
    tools.before(lambda draft: draft.arguments | {"lost": True})
    assert (await session.call("echo")).error_type == "hook_error"


async def test_a_hook_that_changes_nothing_changes_no_number(tools, session):
    text = '{"n":[6.022e+23,1000000000000000000,123456789012345680000,1e-7,-1.5]}'
    tools.before(lambda *_: None)
    tools.fallback(lambda _, context: context.decision.arguments_json)
    assert (await session.call("echo", text)).text == text


async def test_a_failing_after_hook_withholds_the_output(tools, session):
    tools.fallback(lambda *_: "secret")
    tools.after(lambda result: replace(result, text=f"{result.decision.tool}: {result.text}"))
    assert (await session.call("echo")).text == "echo: secret"
    tools.after(lambda *_: fail(RuntimeError("cannot redact")))
    result = await session.call("echo")
    assert (result.error_type, result.output, "secret" in result.text) == (
        "hook_error",
        None,
        False,
    )


async def test_a_thread_keeps_its_lease_until_it_has_stopped(tools, session):
    events, started = [], threading.Event()
    tools.handle("edit")(lambda *_: events.append("next"))

    @tools.handle("hasty")
    def slow_to_stop(arguments, context):
        started.set()
        context.cancel.wait(60)
        time.sleep(0.1)
        events.append("stopped")

    first = asyncio.create_task(session.call("hasty", {"key": "thread"}))
    await asyncio.to_thread(started.wait)
    await session.call("edit", {"key": "thread"})
    assert ((await first).error_type, events) == ("timeout", ["stopped", "next"])


async def test_a_stuck_thread_is_abandoned_and_what_it_opens_later_is_disposed(tools, session):
    started, unstuck, disposed = (threading.Event() for _ in range(3))

    @tools.fallback
    def stuck(arguments, context):
        started.set()
        unstuck.wait(60)
        context.on_close(disposed.set)

    call = asyncio.create_task(session.call("echo"))
    await asyncio.to_thread(started.wait)
    await session.close()
    assert (await call).error_type == "cancelled"
    unstuck.set()
    assert await asyncio.to_thread(disposed.wait, 60)


async def test_cancelling_the_task_stops_nested_calls_too(tools, session):
    started, results = asyncio.Event(), []
    tools.after(lambda result: results.append(result.error_type))

    @tools.handle("edit")
    async def edit(arguments, context):
        if not context.decision.arguments["key"].endswith("inner"):
            await context.call("edit", {"key": "inner"})
        started.set()
        await asyncio.Event().wait()

    call = asyncio.create_task(session.call("edit", {"key": "outer"}))
    await started.wait()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert results == ["cancelled", "cancelled"]


async def test_calls_that_would_deadlock_are_busy(tools, session):
    both_hold = asyncio.Barrier(2)
    tools.handle("hasty")(lambda *_: "")

    @tools.handle("edit")
    async def cross(arguments, context):
        await both_hold.wait()
        other = {"left": "right", "right": "left"}[arguments["key"]]
        return (await context.call("hasty", {"key": other})).error_type or "ok"

    results = await asyncio.gather(*(session.call("edit", {"key": k}) for k in ("left", "right")))
    assert sorted(result.text for result in results) == ["busy", "ok"]


async def test_a_child_inherits_labels_and_closes_with_its_parent(tools, session):
    disposed = []
    tools.fallback(
        lambda _, context: context.on_close(lambda: disposed.append(context.decision.tool))
    )
    await session.call("cat", {"path": "a"})
    for child in (session.child(), session.child(Caller("demo", "service:other"))):
        assert (await child.call("edit", {"key": "k"})).decision.rule_id == "no-edits-after-reading"
    await child.call("echo")
    session.on_close(lambda: fail(OSError("busy")))
    session.on_close(lambda: fail(asyncio.CancelledError()))
    assert [type(error) for error in await session.close()] == [RuntimeError, OSError]
    await session.close()
    assert disposed == ["echo", "doc.read"]
    assert (await child.client.admit("echo")).reason == "SESSION_CLOSED"


def test_a_blocking_session_nests_under_one_lock_and_keeps_context_variables(tools, sidecar):
    request = contextvars.ContextVar("request")
    tools.handle("edit")(lambda arguments, context: context.call_blocking("hasty", arguments).text)

    @tools.handle("hasty")
    async def inner(arguments, context):
        return request.get()

    @tools.handle("echo")
    async def blocks_its_own_loop(arguments, context):
        client.admit("echo")

    request.set("r-1")
    with (
        Client(Caller("demo", "service:s"), socket=sidecar.socket, timeout=60) as client,
        Session(tools, client) as session,
    ):
        assert session.call("edit", {"key": "nest"}).text == "r-1"
        assert "await the async one" in session.child().call("echo").text
