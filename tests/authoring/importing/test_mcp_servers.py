import socket
import sys

import pytest

from admitd.authoring.importing.mcp_servers import Server, connect, list_tools
from tests.support import listing_server
from tests.support.authoring import admitd, tools_in
from tests.support.http_server import TOKEN, adder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.yaml"


def stdio(way):
    return "--", sys.executable, listing_server.__file__, way


@pytest.fixture(scope="module")
def url():
    with adder() as url:
        yield url


@pytest.mark.parametrize(("way", "names"), [("paged", ["a", "b", "c"]), ("repeats", ["a", "b"])])
def test_paging(out, way, names):
    warnings = admitd("import", "-o", out, *stdio(way)).stderr
    assert ("may have more" in warnings) == (way == "repeats")
    assert list(tools_in(out)) == names
    assert tools_in(out)["a"]["source"]["server"] == "old"


def test_a_command_gets_only_the_variables_named(out, monkeypatch):
    monkeypatch.setenv("GIVEN", "given")
    monkeypatch.setenv("WITHHELD", "leaked")
    admitd("import", "-o", out, "--env", "GIVEN", *stdio("env"))
    assert list(tools_in(out)) == ["given", "unset"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (stdio("endless"), "does not end"),
        (stdio("no-tools"), "Method not found"),
        (("--timeout", "300ms", *stdio("silent")), "within 0.3 s"),
        (("--", "./no-such-server"), "No such file"),
        (("--", sys.executable, "-c", r"exit('no \x1b[2Jtoken')"), r"| no \u001b[2Jtoken"),
    ],
)
def test_a_failing_server_is_explained(out, args, cause):
    assert cause in admitd("import", "-o", out, *args, code=1).stderr
    assert not out.exists()


@pytest.mark.parametrize("path", ["/mcp", "/sse", "/events"])
def test_http(out, url, path):
    refused = admitd("import", f"{url}{path}?key=canary", "-o", out, code=1).stderr
    assert "HTTP status 401" in refused and "canary" not in refused
    admitd("import", f"{url}{path}?key=canary", "--header", f"Authorization: {TOKEN}", "-o", out)
    tool = tools_in(out)["add"]
    assert (tool["source"]["server"], tool["input_schema"]["required"]) == ("adder", ["a", "b"])
    assert "canary" not in out.read_text()


def test_a_port_where_nothing_listens(out):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        result = admitd("import", f"http://{address}/mcp", "-o", out, code=1)
    assert address in result.stderr and "connect" in result.stderr


@pytest.mark.parametrize(("mode", "year"), [("auto", "2026"), ("legacy", "2025")])
async def test_a_connection_lists_and_calls_under_both_revisions(url, mode, year):
    server = Server(url=f"{url}/mcp", headers={"Authorization": TOKEN})
    async with connect(server, mode=mode) as client:
        assert client.protocol_version.startswith(year)
        assert [tool["name"] for tool in await list_tools(client)] == ["add"]
        assert (await client.call_tool("add", {"a": 1, "b": 2})).content[0].text == "3"


def test_without_the_extra(out, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    monkeypatch.delitem(sys.modules, "admitd.authoring.importing.mcp_servers")
    assert "needs the extra `mcp`" in admitd("import", "-o", out, *stdio("paged"), code=1).stderr
