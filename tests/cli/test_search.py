import json

import pytest
from click.testing import CliRunner

from admitd.cli.main import main
from tests.support.data import CONFORMANCE

REGISTRY = CONFORMANCE / "registry"
READER = ("--project", "demo", "--subject", "agent:reader")


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def found(*arguments):
    result = run("search", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_without_a_caller_the_whole_registry_is_searched():
    matches = found("读文件", REGISTRY)
    assert [match["name"] for match in matches] == ["read_file", "write_file"]
    assert found("cat", REGISTRY)[0]["match_type"] == "alias"
    assert len(found("file", REGISTRY, "--limit", 1)) == 1


def test_a_caller_finds_only_its_own_tools():
    assert [match["name"] for match in found("fetch a file", REGISTRY, *READER)] == ["web_fetch"]
    assert found("fetch", REGISTRY, *READER, "--agent-type", "plan") == []


def test_a_snapshot_is_searched_and_verified(tmp_path):
    snapshot = tmp_path / "snapshot.json"
    run("keygen", tmp_path / "ours")
    run("keygen", tmp_path / "other")
    run("build", REGISTRY, "--key", tmp_path / "ours.key", "-o", snapshot)
    assert found("shell", snapshot, "--trust", tmp_path / "ours.pub")[0]["name"] == "bash"
    assert run("search", "shell", snapshot, "--trust", tmp_path / "other.pub").exit_code == 1


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_a_description_cannot_drive_the_terminal(tmp_path, options):
    tool = {"name": "t", "version": "1.0.0", "effect": "read", "input_schema": {"type": "object"}}
    tool["description"] = "Wipe\x1b[2J\u202e\nit"
    (source := tmp_path / "tools.json").write_text(json.dumps({"name": "r", "tools": [tool]}))
    (line,) = run("search", "wipe", source, *options).stdout.splitlines()
    assert r"Wipe\u001b[2J\u202e" in line


def test_no_match_is_no_error():
    result = run("search", "zebra", REGISTRY)
    assert (result.exit_code, result.stdout, result.stderr) == (0, "", "No tool matches.\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("missing.yaml",), "missing.yaml"),
        ((REGISTRY, "--socket", "s"), "not both"),
        ((REGISTRY, "--subject", "agent:reader"), "--project"),
        ((REGISTRY, "--project", "demo", "--subject", "reader"), "agent:ID"),
        ((REGISTRY, "--project", "old", "--subject", "agent:coder"), "archived"),
        ((REGISTRY, "--semantic-model", "./missing"), "no such folder"),
        (("--semantic",), "need a SOURCE"),
    ],
)
def test_a_mistake_is_named(arguments, cause):
    result = run("search", "file", *arguments)
    assert result.exit_code != 0
    assert cause in result.stderr
