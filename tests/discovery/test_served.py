"""Discovery through a running sidecar."""

import json

import pytest
from click.testing import CliRunner

from admitd import Client
from admitd.cli.main import main
from admitd.testing import Sidecar
from tests.support.catalogs import OWNER

SCHEMA = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "page": {"type": "integer"}},
    "required": ["id"],
}


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    common = {"version": "1.0.0", "effect": "read", "input_schema": SCHEMA}
    registry = {
        "name": "served",
        "tools": [
            common | {"name": "doc.get", "description": "读取文档"},
            common | {"name": "doc_get"},
            common | {"name": "doc_archive", "deferred": True},
            common | {"name": "doc_delete", "effect": "write"},
        ],
        "roles": {"reader": {"level": "read", "permissions": ["tool.call:*"]}},
        "projects": {OWNER.project: {"bindings": {OWNER.subject: "reader"}}},
    }
    source = tmp_path_factory.mktemp("registry") / "registry.json"
    source.write_text(json.dumps(registry))
    with Sidecar(source) as running:
        yield running


@pytest.mark.parametrize("format", ["mcp", "openai", "openai-strict", "anthropic", "gemini"])
def test_a_call_under_an_export_is_admitted_as_the_real_tool(sidecar, format):
    sent = {"id": "7", "page": None} if format == "openai-strict" else {"id": "7"}
    with Client(OWNER, socket=sidecar.socket, timeout=60) as client:
        listed = client.list_tools(format=format).tools
        decisions = [client.admit(tool.exported_name, sent, format=format) for tool in listed]
    assert [(d.tool, d.arguments_json) for d in decisions] == [
        ("doc.get", '{"id":"7"}'),
        ("doc_get", '{"id":"7"}'),
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [("读文档", ["doc.get"]), ("archive or delete", ["doc_archive"]), ("", [])],
)
def test_the_command_asks_the_sidecar(sidecar, query, expected):
    command = ["search", query, "--project", OWNER.project, "--subject", OWNER.subject, "--json"]
    result = CliRunner().invoke(main, command, env={"ADMITD_SOCKET": str(sidecar.socket)})
    assert result.exit_code == 0, result.output
    assert [json.loads(line)["name"] for line in result.stdout.splitlines()] == expected
