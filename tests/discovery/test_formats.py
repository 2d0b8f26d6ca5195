import json
import re

import jsonschema_rs
import pytest

from admitd.discovery.formats import NotExportable, export
from tests.support.catalogs import real_tools, tool
from tests.support.data import public_data
from tests.support.provider_rules import broken_rules, schema_of

FORMATS = ["mcp", "openai", "openai-strict", "anthropic", "gemini"]
LOOSE = ["openai", "anthropic", "gemini"]
TEXT = {"type": "string"}
# An export fixes a dynamic reference, and takes the metaschema as any object.
UNLIKE = r'\$dynamicRef|"\$ref": "https?://json-schema.org/'
DRAFT7 = "http://json-schema.org/draft-07/schema#"


def exported(schema, format, **fields):
    result = export(tool("t", input_schema=schema, **fields), format)
    entry = json.loads(result.json)
    assert broken_rules(entry, format) == []
    return schema_of(entry), result.notes


def accepts(schema, value):
    return jsonschema_rs.Draft202012Validator(schema, validate_formats=False).is_valid(value)


@pytest.mark.parametrize("format", FORMATS)
def test_every_real_tool_exports_within_the_rules(format):
    exports = [export(definition, format) for definition in real_tools()]
    assert len({e.name for e in exports}) == 1507
    broken = {e.name: rules for e in exports if (rules := broken_rules(json.loads(e.json), format))}
    assert broken == {}
    if format == "openai-strict":
        lax = [e for e in exports if not json.loads(e.json)["function"]["strict"]]
        assert len(lax) < 150
        assert all(e.notes[0].startswith("not strict, because") for e in lax)


def test_the_checker_finds_what_schemas_break_as_written():
    broken = set()
    for definition in real_tools():
        head = {"name": definition.name, "description": definition.description, "strict": True}
        entry = head | {"parameters": definition.input_schema}
        broken.update(broken_rules(entry, "openai-strict"))
    assert broken >= {"name", "closed", "all required", "keywords", "typed", "draft 2020-12"}


def test_each_format_has_its_providers_shape():
    schema = {"type": "object", "properties": {"id": TEXT}, "required": ["id"]}
    definition = tool("get", "读取.", input_schema=schema, output_schema=schema)
    head = {"name": "get", "description": "读取."}
    strict = {"parameters": schema | {"additionalProperties": False}, "strict": True}
    hints = {"readOnlyHint": True, "idempotentHint": False}
    assert [json.loads(export(definition, format).json) for format in FORMATS] == [
        head | {"inputSchema": schema, "outputSchema": schema, "annotations": hints},
        {"type": "function", "function": head | {"parameters": schema}},
        {"type": "function", "function": head | strict},
        head | {"input_schema": schema},
        head | {"parametersJsonSchema": schema},
    ]


@pytest.mark.parametrize("draft", ["draft7", "draft2020-12"])
def test_a_nested_schema_keeps_its_meaning(draft):
    """Every case of the official suite, as the value of a parameter."""
    checked = 0
    for path in sorted(public_data("json-schema-suite", draft).glob("*.json")):
        if path.stem in ("dynamicRef", "vocabulary"):
            continue
        for group in json.loads(path.read_bytes()):
            inner = group["schema"]
            if not isinstance(inner, dict) or re.search(UNLIKE, json.dumps(inner)):
                continue
            if draft == "draft7" and "$ref" in inner:  # it would hide the `$id` given below
                continue
            schema = {"properties": {"v": {"$id": "https://example.test/v"} | inner}}
            schema |= {"$schema": DRAFT7} if draft == "draft7" else {}
            try:
                rewritten = {format: exported(schema, format)[0] for format in FORMATS[1:]}
            except NotExportable as error:
                assert "never fetched" in str(error)
                continue
            for case in group["tests"]:
                value, where = {"v": case["data"]}, (path.name, case["description"])
                assert accepts(rewritten["anthropic"], value) == case["valid"], where
                assert accepts(rewritten["gemini"], value) or not case["valid"], where
                checked += 1
    assert checked > 700


@pytest.mark.parametrize("format", LOOSE)
@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_alternatives_at_the_root_become_one_object(format, keyword):
    branches = [
        {"properties": {"by": {"const": "id"}, "id": TEXT}, "required": ["by", "id"]},
        {"properties": {"by": {"const": "n"}, "n": {"enum": [1]}}, "required": ["by"]},
    ]
    schema, notes = exported({"properties": {"n": {"type": "integer"}}, keyword: branches}, format)
    assert accepts(schema, {"by": "id", "id": "x", "n": 2})
    assert accepts(schema, {"by": "n"})
    assert not accepts(schema, {"by": "other"})
    assert not accepts(schema, {"id": "x"})
    assert notes == (f"`{keyword}` at the root is not enforced",)


@pytest.mark.parametrize("format", FORMATS[1:])
def test_a_root_made_of_references_is_joined(format):
    base = {"type": "object", "properties": {"a": TEXT}, "required": ["a"]}
    more = {"properties": {"b": TEXT}, "required": ["b"]}
    parts = {"base": base, "all": {"allOf": [{"$ref": "#/definitions/base"}, more]}}
    schema, notes = exported({"$ref": "#/definitions/all", "definitions": parts}, format)
    assert schema["properties"] == {"a": TEXT, "b": TEXT}
    assert sorted(schema["required"]) == ["a", "b"]
    assert "$defs" not in schema
    assert notes == ()


def test_anthropic_gets_an_odd_property_as_a_pattern():
    written = {"properties": {"$top[0]": {"type": "integer"}}, "additionalProperties": False}
    schema, _ = exported(written, "anthropic")
    assert accepts(schema, {"$top[0]": 1})
    assert not accepts(schema, {"$top[0]": "1"})
    assert not accepts(schema, {"top0": 1})


@pytest.mark.parametrize("required", [[], ["children"]])
def test_gemini_keeps_recursion_only_where_it_is_optional(required):
    children = {"type": "array", "items": {"$ref": "#", "description": "A node."}}
    tree = {"type": "object", "properties": {"children": children}, "required": required}
    schema, notes = exported(tree, "gemini")
    assert accepts(schema, {"children": [{"children": [{"children": []}]}]})
    assert accepts(schema, {"children": [{"children": [5]}]}) == bool(required) == bool(notes)


@pytest.mark.parametrize("format", FORMATS)
def test_properties_named_like_keywords_are_kept(format):
    names = ["title", "format", "default", "definitions", "items", "x-id", "dependencies", "type"]
    schema, _ = exported({"properties": dict.fromkeys(names, TEXT)}, format)
    assert list(schema["properties"]) == names


def test_mcp_leaves_out_an_output_schema_that_is_no_object():
    result = export(tool("a.b", output_schema={"type": "array"}), "mcp")
    assert result.name == "a.b"
    assert "outputSchema" not in result.json
    assert "output schema" in result.notes[0]


DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": {}}


@pytest.mark.parametrize("format", FORMATS[1:])
@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"$ref": "#"}, "refers only to itself"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "never fetched"),
        ({"$ref": "#/$defs/0", "$defs": DOUBLING}, "too large"),
        ({"properties": ["a"]}, "not valid JSON Schema"),
    ],
)
def test_a_hopeless_schema_is_refused_with_the_reason(format, schema, reason):
    with pytest.raises(NotExportable, match=reason):
        export(tool("t", input_schema=schema), format)
