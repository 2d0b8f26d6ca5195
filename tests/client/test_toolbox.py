"""Type hints are the one source of a tool's schema and of its handler's arguments."""

import dataclasses
import datetime
import json
from typing import Annotated, Any, Literal

import msgspec
import pytest

from admitd import AdmitdError, AsyncSession, Caller, Client, Context, Output, Session, Toolbox
from admitd.testing import Sidecar
from tests.support.data import CONFORMANCE


@dataclasses.dataclass
class Item:
    name: str
    parts: list["Item"] = dataclasses.field(default_factory=list)


class Order(msgspec.Struct):
    count: int
    weekday: int


shop = Toolbox()
shop.add_search()


@shop.tool(effect="read", deferred=True, keywords=["购买"])
def order(
    context: Context,
    item: Item,
    on: datetime.date,
    count: Annotated[int, msgspec.Meta(ge=1)] = 1,
    speed: Literal["slow", "fast"] | None = None,
    tags: list[str] = ["new"],  # noqa: B006
) -> Order:
    """Order an item."""
    assert (context.attempt, speed, tags) == (1, None, ["new"])
    return Order(count * len(item.parts[0].name), on.weekday())


@shop.tool(effect="read")
async def tree() -> Item:
    return Item("root", [Item("leaf")])


@shop.tool(effect="read")
def primes() -> list[int]:
    return [2, 3]


def exported(tools, folder):
    tools.export(folder / "tools.yaml")
    return json.loads((folder / "tools.yaml").read_text())["tools"]


def test_exported_tools_build_and_run(tmp_path):
    exported(shop, tmp_path)
    arguments = {"item": {"name": "a", "parts": [{"name": "abc"}]}, "on": "2026-01-06", "count": 2}
    with (
        Sidecar(CONFORMANCE / "registry/access.yaml", tmp_path) as sidecar,
        Client(Caller("demo", "agent:coder"), socket=sidecar.socket, timeout=60) as client,
        Session(shop, client, format="anthropic") as session,
    ):
        assert session.check() == []
        result = session.call("order", arguments)
        assert (result.text, result.output.json) == ('{"count":6,"weekday":1}', Order(6, 1))
        for wrong in ({"count": 0}, {"speed": "now"}, {"context": 1}, {"item": {"nam": "a"}}):
            assert session.call("order", arguments | wrong).error_type == "denied"
        assert json.loads(session.call("tree").text)["parts"][0]["name"] == "leaf"
        assert session.call("tree", {"extra": 1}).error_type == "denied"
        assert session.call("primes").text == "[2,3]"
        [found] = json.loads(session.call("search_tools", {"query": "购买"}).text)
        assert (found["description"], found["input_schema"]["required"]) == (
            "Order an item.",
            ["item", "on"],
        )


@pytest.mark.parametrize("hint", [str, None, Any, Output, Order | None, Order | str, Literal["a"]])
def test_output_that_may_be_text_has_no_schema(hint, tmp_path):
    tools = Toolbox()

    @tools.tool(effect="read")
    def tool() -> hint: ...

    assert "output_schema" not in exported(tools, tmp_path)[0]


def test_a_function_that_cannot_be_a_tool_is_refused():
    def untyped(a): ...
    def spread(*a: int): ...
    def opaque(a: Toolbox): ...

    for function in (untyped, spread, opaque, order):
        with pytest.raises(AdmitdError, match=function.__name__):
            shop.tool(effect="read")(function)


async def test_the_first_session_reports_unlisted_and_drifted_handlers(service, caplog):
    tools = Toolbox()

    @tools.tool(effect="write")
    def edit(key: str): ...

    @tools.tool(effect="write")
    def hasty(key: int): ...

    for name in ("echo", "cat", "gone"):
        tools.handle(name)(print)
    async with AsyncSession(tools, service) as session, session.child():
        found = await session.check()
    assert [(each.tool, each.kind) for each in found] == [
        ("hasty", "drifted"),
        ("cat", "unlisted"),
        ("gone", "unlisted"),
    ]
    assert [r.message for r in caplog.records if r.name == "admitd"] == [m.message for m in found]
