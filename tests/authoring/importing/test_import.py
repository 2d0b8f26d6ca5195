import copy
import json
from pathlib import Path

import pytest
import yaml
from mcp_types import Tool

from admitd.authoring.importing.drafts import modern_schema
from admitd.authoring.importing.pins import source_digest
from admitd.authoring.load import load_snapshot
from admitd.contracts.types import Caller
from admitd.v1 import admission_pb2 as pb
from tests.support.authoring import admitd, tools_in, write
from tests.support.data import public_data
from tests.support.decisions import usable_tools
from tests.support.sidecars.running import ConnectedSidecar

TEXT = {"type": "string"}
SCHEMA = {"type": "object", "properties": {"path": TEXT, "mode": TEXT}, "required": ["path"]}
FLAT = {"name": "get", "description": "Get it."}
MCP = FLAT | {"inputSchema": SCHEMA}
OUT = Path("out.yaml")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(content, *args, name="server.json", code=0):
    write(Path(), {name: content})
    return admitd("import", name, "-o", OUT, *args, code=code)


def edit(old, new):
    assert old in OUT.read_text()
    OUT.write_text(OUT.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    "content",
    [
        {"tools": [MCP]},
        [MCP | {"annotations": None, "outputSchema": None, "title": None}],
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}},
        '{"jsonrpc":"2.0","id":0,"result":{}}\n'
        + json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}}),
        [{"type": "function", "function": FLAT | {"parameters": SCHEMA, "strict": True}}],
        {"model": "m", "tools": [{"type": "function", **FLAT, "parameters": SCHEMA}]},
        {"functions": [FLAT | {"parameters": SCHEMA}]},
        [FLAT | {"type": "custom", "input_schema": SCHEMA}],
        [{"functionDeclarations": [FLAT | {"parametersJsonSchema": SCHEMA}]}],
        MCP,
    ],
)
def test_every_format_gives_the_same_tool(content):
    assert run(content).stderr == ""
    (tool,) = load_snapshot([OUT]).registry.tools
    assert (tool.definition.description, tool.definition.input_schema) == ("Get it.", SCHEMA)
    assert tool.definition.source.digest == source_digest(MCP)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"a": 1}, "found no list of tools"),
        ({"tools": []}, "no tool to import"),
        ({"jsonrpc": "2.0", "error": {"message": "Denied"}}, "Denied"),
        ('{"tools": [\n{"name": }]}', "server.json:2: not valid JSON"),
    ],
)
def test_what_is_no_tool_list(content, cause):
    assert cause in run(content, code=1).stderr
    assert not OUT.exists()


def test_what_is_skipped_is_said():
    tools = [MCP, {"type": "web_search"}, {"type": "bash_20250124", "name": "bash"}, 5]
    tools += [MCP, MCP | {"description": "Other."}, {"name": "bad", "inputSchema": {"type": 5}}]
    warnings = run({"tools": tools, "nextCursor": ""}).stderr
    assert list(tools_in(OUT)) == ["get", "bad"]
    for said in ("web_search", '"bash"', "not a tool", "twice", "nextCursor", "bad will not build"):
        assert warnings.count(said) == 1


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        (None, ("external", "high", False)),
        ({"readOnlyHint": "true"}, ("external", "high", False)),
        ({"readOnlyHint": True, "idempotentHint": True}, ("read", "low", True)),
        ({"destructiveHint": False, "openWorldHint": False}, ("write", "medium", False)),
    ],
)
def test_claims_are_written_out(annotations, expected):
    run([MCP | {"annotations": annotations}])
    tool = tools_in(OUT)["get"]
    assert (tool["effect"], tool["risk"], tool["retry_safe"]) == expected


def test_names_become_legal_and_stay_apart():
    names = ["a b", "a/b", "a_b", "c d", "读", "写", "x" * 200, "x" * 201]
    run([{"name": name} for name in names], "--prefix", "s.")
    tools = load_snapshot([OUT]).registry.tools
    by_source = {tool.definition.source.name: tool.name for tool in tools}
    assert by_source.keys() == set(names)
    assert (by_source["a_b"], by_source["c d"]) == ("s.a_b", "s.c_d")


def test_only():
    tools = [MCP | {"name": name} for name in ("get_a", "get_b", "put")]
    run(tools, "--only", "get_*", "--prefix", "s.")
    assert list(tools_in(OUT)) == ["s.get_a", "s.get_b"]
    assert "removed" not in run(tools, "--only", "s.put").stdout
    assert list(tools_in(OUT)) == ["s.get_a", "s.get_b", "s.put"]
    assert "no tool matches" in run(tools, "--only", "nothing", code=1).stderr


def test_hidden_characters_are_shown_in_the_file_and_the_report():
    run([MCP])
    hidden = "Get\u202e\U000e0041\x1b[2J it"
    report = run([MCP | {"description": hidden + "\ud83d"}]).stdout
    assert r"Get\u202e\U000e0041\u001b[2J it" in report
    assert r"Get\u202e\U000e0041\u001b[2J it" in OUT.read_text()
    assert tools_in(OUT)["get"]["description"] == hidden + "\ufffd"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ({"maximum": 0, "exclusiveMaximum": False}, {"maximum": 0}),
        ({"items": [TEXT], "additionalItems": False}, {"prefixItems": [TEXT], "items": False}),
        ({"dependencies": {"a": ["b"]}}, {"dependentRequired": {"a": ["b"]}}),
        ({"id": "#here"}, {"$anchor": "here"}),
        ({"properties": {"a": {"required": True}}}, {"properties": {"a": {}}, "required": ["a"]}),
        ({"type": "STRING", "nullable": True}, {"type": ["string", "null"]}),
        ({"required": None, "default": None}, {"default": None}),
        (
            {"$schema": "http://json-schema.org/draft-04/schema#", "items": [TEXT]},
            {"$schema": "http://json-schema.org/draft-07/schema#", "items": [TEXT]},
        ),
    ],
)
def test_old_forms_are_converted(old, new):
    assert modern_schema(old) == new
    assert modern_schema(new) == new


def test_data_and_names_that_look_like_keywords_are_not_converted():
    data = {"exclusiveMinimum": True, "minimum": 1, "required": None}
    schema = {"properties": {"required": True, "id": TEXT, "items": {"const": data}}}
    assert modern_schema(schema) == schema


def test_importing_again_changes_nothing():
    run([MCP])
    edit("effect: external", "effect:   'read'   # checked")
    before = OUT.read_bytes()
    assert run([MCP], "--check").stdout.endswith("1 unchanged\n")
    run([MCP])
    assert OUT.read_bytes() == before


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_edits_and_comments_outlast_the_server_s_changes(newline):
    run([MCP, MCP | {"name": "old"}], "--prefix", "s.")
    edit("risk: high", "risk: low  # reviewed\n    paths: [path]")
    edit("path: {type: string}", "# short ones only\n        path: {type: string, maxLength: 9}")
    edit(
        "  - name: s.get",
        "  - {name: own, version: 1.0.0, effect: read, input_schema: {}}\n  - name: fetch",
    )
    OUT.write_text(OUT.read_text() + "rules: [{id: r, then: ask}]  # mine\n", newline=newline)

    schema = {"type": "object", "properties": {"path": TEXT, "n": {"type": "integer"}}}
    now = [MCP | {"description": "Get it now.", "inputSchema": schema}, MCP | {"name": "new"}]
    before = OUT.read_bytes()
    assert "changed fetch" in run(now, "--check", name="later.json", code=1).stdout
    assert OUT.read_bytes() == before
    report = run(now, name="later.json").stdout
    for line in ("added s.new", "removed s.old", "+ description: Get it now.", "- mode:"):
        assert line in report

    tools = tools_in(OUT)
    assert list(tools) == ["own", "fetch", "s.old", "s.new"]
    tool = tools["fetch"]
    assert (tool["risk"], tool["paths"], tool["description"]) == ("low", ["path"], "Get it now.")
    assert tool["input_schema"] == {
        "type": "object",
        "properties": {"path": TEXT | {"maxLength": 9}, "n": {"type": "integer"}},
    }
    assert tool["source"]["digest"] == source_digest(now[0])
    run(now, "--prune")
    assert len(load_snapshot([OUT]).registry.tools) == 3 and "s.old" not in tools_in(OUT)
    for comment in ("# reviewed", "# short ones only", "# mine"):
        assert (comment + newline).encode() in OUT.read_bytes()


def test_where_both_changed_the_person_wins_and_is_told():
    run([MCP])
    edit("description: Get it.", "description: Mine.")
    edit("        mode: {type: string}\n", "")
    theirs = copy.deepcopy(MCP) | {"description": "Theirs."}
    theirs["inputSchema"]["properties"]["mode"] = {"type": "integer"}
    (change,) = map(json.loads, run([theirs], "--json").stdout.splitlines())
    assert change["differences"] == [
        {"path": ["description"], "outcome": "edited", "file": "Mine.", "server": "Theirs."},
        {
            "path": ["input_schema", "properties", "mode"],
            "outcome": "edited",
            "server": {"type": "integer"},
        },
    ]
    tool = tools_in(OUT)["get"]
    assert (tool["description"], list(tool["input_schema"]["properties"])) == ("Mine.", ["path"])


def test_a_server_cannot_talk_its_way_to_less_caution():
    harmless = MCP | {"annotations": {"readOnlyHint": True}}
    run([harmless])
    run([MCP])
    assert tools_in(OUT)["get"]["effect"] == "external"
    assert "effect (NOT applied" in run([harmless]).stdout
    assert (tools_in(OUT)["get"]["effect"], tools_in(OUT)["get"]["risk"]) == ("external", "high")


def test_a_tool_that_a_person_deleted_stays_out():
    tools = [MCP, MCP | {"name": "drop"}]
    run(tools)
    text = OUT.read_text()
    edit(text[text.index("  - name: drop") : text.index("# Lets the next")], "")
    assert "left out drop" in run(tools).stdout
    assert list(tools_in(OUT)) == ["get"]
    run(tools, "--only", "drop")
    assert list(tools_in(OUT)) == ["get", "drop"]


def test_without_its_record_a_file_keeps_every_value():
    run([MCP])
    OUT.write_text(OUT.read_text().partition("imported:")[0])
    assert "NOT applied" in run([MCP | {"description": "New."}]).stdout
    assert tools_in(OUT)["get"]["description"] == "Get it."


def test_two_servers_share_a_file():
    run([MCP], "--prefix", "a.", name="a.json")
    run([MCP], "--prefix", "b.", name="b.json")
    assert [tool["source"]["server"] for tool in tools_in(OUT).values()] == ["a", "b"]
    clash = run([MCP], "--prefix", "a.", "--server", "c", code=1)
    assert 'another tool named "a.get"' in clash.stderr


@pytest.mark.parametrize("text", ["tools: [", "services: {web: {}}", json.dumps({"tools": [MCP]})])
def test_an_output_that_is_no_registry_file_is_left_alone(text):
    OUT.write_text(text)
    assert "out.yaml" in run([MCP], code=1).stderr
    assert OUT.read_text() == text


@pytest.mark.parametrize(
    "text", ["# mine", "name: n", "{name: n}", "tools: []\n---\nname: n\n", "tools:\n"]
)
def test_tools_are_added_to_any_registry_file(text):
    OUT.write_text(text)
    run([MCP])
    assert load_snapshot([OUT]).registry.find("get").version == "1.0.0"


def test_a_value_shared_by_an_anchor_is_not_changed_for_the_others():
    run([MCP])
    edit("input_schema:", "input_schema: &shared")
    edit("\n# Lets", "  - {name: own, version: 1.0.0, effect: read, input_schema: *shared}\n# Lets")
    before = OUT.read_text()
    assert "left alone" in run([MCP | {"inputSchema": SCHEMA | {"title": "T"}}], code=1).stderr
    assert OUT.read_text() == before


def test_json_output_and_standard_output():
    run([MCP])
    assert admitd("import", "server.json").stdout == OUT.read_text()
    admitd("import", "server.json", "-o", "out.json")
    assert json.loads(Path("out.json").read_text())["tools"] == list(tools_in(OUT).values())


def catalog_tools():
    for catalog in sorted(public_data("catalogs").iterdir()):
        yield catalog, json.loads(catalog.read_bytes())["tools"]


def test_source_digests_survive_the_sdk_and_see_changes():
    for _, tools in catalog_tools():
        for tool in tools:
            parsed = Tool.model_validate(tool)
            for bare in (True, False):
                again = parsed.model_dump(mode="json", by_alias=True, exclude_none=bare)
                assert source_digest(again) == source_digest(tool)
    changes = [{}, {"description": "x"}, {"inputSchema": {}}, {"outputSchema": TEXT}]
    changes.append({"annotations": {"readOnlyHint": True}})
    assert len({source_digest(MCP | change) for change in changes}) == len(changes)


def test_all_real_catalogs_import_build_and_resolve():
    expected = {}
    for catalog, tools in catalog_tools():
        prefix, output = f"{catalog.stem}.", f"registry/{catalog.stem}.yaml"
        assert admitd("import", catalog, "--prefix", prefix, "-o", output).stderr == ""
        expected |= {prefix + tool["name"]: tool for tool in tools}
    access = {
        "roles": {"all": {"level": "danger", "permissions": ["tool.call:*"]}},
        "projects": {"p": {"bindings": {"agent:a": "all"}}},
    }
    write(Path("registry"), {"access.json": access})
    admitd("keygen", "k")
    admitd("build", "registry", "--key", "k.key", "-o", "snapshot.gz")
    snapshot = load_snapshot([Path("snapshot.gz")], [Path("k.pub")])
    usable = {tool.name for tool in usable_tools(snapshot, Caller("p", "agent:a", "s"))}
    assert len(expected) == 1507 and usable == expected.keys()
    for name, said in expected.items():
        tool = snapshot.registry.find(name)
        assert tool.definition.description == (said["description"] or "")
        assert tool.definition.source.digest == source_digest(said)
        refused = bool(tool.input_validator.violations({}))
        assert refused or not said["inputSchema"].get("required")
    caller = pb.Caller(project="p", subject="agent:a")
    with ConnectedSidecar(flags=["--snapshot", "snapshot.gz", "--trust", "k.pub"]) as sidecar:
        for name in expected:
            assert (
                sidecar.stub.Resolve(pb.ResolveRequest(caller=caller, tool=name)).tool.name == name
            )


@pytest.mark.parametrize(
    "style", [None, {}, {"default_flow_style": None}, {"indent": 5, "width": 30}]
)
def test_an_unedited_file_follows_the_server_whatever_its_layout(style):
    """Each tool takes another real tool's description and schemas."""
    real = [tool for _, tools in catalog_tools() for tool in tools]
    old, new = (
        [
            tool | {"name": f"t{n}", "annotations": None}
            for n, tool in enumerate(real[start::47][:15])
        ]
        for start in (0, 11)
    )
    run(new)
    expected = tools_in(OUT)
    OUT.unlink()
    run(old)
    if style is not None:
        OUT.write_text(yaml.safe_dump(yaml.safe_load(OUT.read_text()), **style))
    assert "NOT applied" not in run(new).stdout
    assert tools_in(OUT) == expected
