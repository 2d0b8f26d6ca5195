"""The providers' rules for a tool, written from their documentation. Shares no code with admitd."""

import re

import jsonschema_rs

STRICT_KEYWORDS = {
    *("type", "description", "enum", "const", "anyOf", "$ref", "$defs", "properties", "required"),
    *("additionalProperties", "items", "minItems", "maxItems", "pattern", "format", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}
STRICT_FORMATS = {
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
}
META = jsonschema_rs.Draft202012Validator({"$ref": "https://json-schema.org/draft/2020-12/schema"})


def schema_of(entry):
    entry = entry.get("function", entry)
    keys = ("inputSchema", "parameters", "input_schema", "parametersJsonSchema")
    return next(entry[key] for key in keys if key in entry)


def broken_rules(entry, format):
    """Name each rule that an entry of a tool list breaks."""
    return sorted({rule for rule, kept in _rules(entry, format) if not kept})


def _rules(entry, format):
    schema, head = schema_of(entry), entry.get("function", entry)
    yield "root is an object", schema.get("type") == "object"
    if format == "mcp":
        yield "name", re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", head["name"])
        yield "properties", all(isinstance(s, dict) for s in schema.get("properties", {}).values())
        return
    yield "name", re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", head["name"])
    yield "description", head["description"]
    yield "draft 2020-12", META.is_valid(schema)
    yield "plain root", not schema.keys() & {"anyOf", "oneOf", "allOf", "not", "enum", "$ref"}
    yield "root has properties", "properties" in schema
    for node in _walk(schema):
        types = node.get("type", [])
        if "$ref" in node:
            yield "reference resolves", _follow(schema, node) is not None
        if format == "anthropic":
            keys = node.get("properties", ())
            yield "property keys", all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", k) for k in keys)
        elif "array" in types:
            yield "arrays have items", isinstance(node.get("items"), dict)
        if format == "gemini" and "$ref" in node:
            yield "bare reference", len(node) == 1
            yield "cycles are optional", not _must_recur(schema, node, ())
    if head.get("strict"):
        yield from _strict_rules(schema)


def _strict_rules(schema):
    properties, values = [], []
    for node in _walk(schema):
        yield "keywords", node.keys() <= STRICT_KEYWORDS
        yield "typed", node.keys() & {"type", "anyOf", "$ref"}
        yield "bare reference", "$ref" not in node or len(node) == 1
        yield "format", node.get("format", "date") in STRICT_FORMATS
        yield "look-around", not re.search(r"\(\?<?[=!]", node.get("pattern", ""))
        if "object" in node.get("type", []):
            yield "closed", node.get("additionalProperties") is False
            yield "all required", node.get("required") == list(node.get("properties", [None]))
        enum = [str(value) for value in node.get("enum", ())]
        yield "long enum", len(enum) <= 250 or len("".join(enum)) <= 15_000
        properties += node.get("properties", ())
        values += enum
    yield "5,000 properties", len(properties) <= 5000
    yield "1,000 enum values", len(values) <= 1000
    yield "120,000 characters", len("".join(properties + values)) <= 120_000
    yield "10 levels", _depth(schema, schema, ()) <= 10


def _children(node):
    for keyword, value in node.items():
        if keyword in ("properties", "patternProperties", "$defs", "dependentSchemas"):
            found = value.items()
        elif keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
            found = enumerate(value)
        elif keyword in ("items", "additionalProperties", "not", "if", "then", "else", "contains"):
            found = [(None, value)]
        else:
            continue
        yield from ((keyword, key, child) for key, child in found if isinstance(child, dict))


def _walk(node):
    yield node
    for _, _, child in _children(node):
        yield from _walk(child)


def _follow(schema, node):
    for step in node["$ref"].split("/")[1:]:
        schema = (schema or {}).get(step)
    return schema


def _must_recur(schema, node, seen):
    if "$ref" in node:
        reference = node["$ref"]
        return reference in seen or _must_recur(schema, _follow(schema, node), (*seen, reference))
    return any(
        _must_recur(schema, child, seen)
        for keyword, key, child in _children(node)
        if keyword != "$defs" and (keyword != "properties" or key in node.get("required", ()))
    )


def _depth(schema, node, seen):
    if "$ref" in node:
        reference = node["$ref"]
        return 0 if reference in seen else _depth(schema, _follow(schema, node), (*seen, reference))
    depths = [
        _depth(schema, child, seen) + (keyword != "anyOf")
        for keyword, _, child in _children(node)
        if keyword != "$defs"
    ]
    return max(depths, default=0)
