"""A tool as MCP, OpenAI, Anthropic and Gemini want it in a list of tools.

An export only guides the model: a call is always validated against the signed schema.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from admitd.contracts.types import JsonObject, ProviderFormat
from admitd.discovery.merging import Merger, types_of
from admitd.discovery.portable import (
    NotExportable,
    as_object,
    nodes,
    portable,
    reachable,
    target,
    with_children,
)
from admitd.discovery.strict import strict_schema
from admitd.registry.definitions import Definition
from admitd.registry.names import exported_name

__all__ = ["MAX_TOOLS", "Export", "NotExportable", "export"]

MAX_TOOLS = {"gemini": 512}
"""The most tools that a provider takes in one request."""

_ANTHROPIC_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")

_Built = tuple[JsonObject, tuple[str, ...]]


class Export(Struct, frozen=True):
    name: str
    json: str
    notes: tuple[str, ...] = ()
    """How the exported schema differs from the signed one."""


def export(definition: Definition, format: ProviderFormat) -> Export:
    """Raises NotExportable, with the reason."""
    try:
        entry, notes = _FORMATS[format](definition)
        text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        raise NotExportable("the schema nests too deeply, or refers only to itself") from None
    except (AttributeError, LookupError, TypeError):
        # `admitd build` refuses such a schema, but one tool must never spoil a list.
        raise NotExportable("the schema is not valid JSON Schema") from None
    return Export(entry.get("function", entry)["name"], text, notes)


def _mcp(definition: Definition) -> _Built:
    entry: JsonObject = {
        "name": definition.name,  # every registry name is a legal MCP name
        "description": definition.description,
        "inputSchema": _mcp_schema(definition.input_schema),
        "annotations": {
            "readOnlyHint": definition.effect == "read",
            "idempotentHint": definition.retry_safe,
        },
    }
    if definition.output_schema is None:
        return entry, ()
    if definition.output_schema.get("type") != "object":
        return entry, ("the output schema is left out: it does not describe an object",)
    return entry | {"outputSchema": _mcp_schema(definition.output_schema)}, ()


def _mcp_schema(schema: JsonObject) -> JsonObject:
    """Keep the schema as signed, but for what the SDKs' own checks refuse."""
    if "properties" in schema:
        schema = schema | {"properties": {n: as_object(s) for n, s in schema["properties"].items()}}
    return schema | {"type": "object"}


def _openai(definition: Definition) -> _Built:
    schema, notes = _flattened(definition, _with_items)
    return _function(definition, {"parameters": schema}), notes


def _openai_strict(definition: Definition) -> _Built:
    """A tool that strict mode cannot express goes without it: OpenAI takes both in one list."""
    schema, definitions = portable(definition.input_schema)
    merger = Merger(definitions)
    try:
        schema = strict_schema(merger.root(schema), merger, closed=definition.closed)
    except (NotExportable, RecursionError) as error:
        why = str(error) if isinstance(error, NotExportable) else "the schema unfolds without end"
        schema, notes = _flattened(definition, _with_items)
        fields = {"parameters": schema, "strict": False}
        return _function(definition, fields), (f"not strict, because {why}", *notes)
    return _function(definition, {"parameters": schema, "strict": True}), tuple(merger.notes)


def _function(definition: Definition, fields: JsonObject) -> JsonObject:
    return {"type": "function", "function": _heading(definition) | fields}


def _anthropic(definition: Definition) -> _Built:
    schema, notes = _flattened(definition, _with_legal_keys)
    return _heading(definition) | {"input_schema": schema}, notes


def _gemini(definition: Definition) -> _Built:
    schema, notes = _flattened(definition, lambda node: _with_bare_reference(_with_items(node)))
    if _cut_required_cycles(schema.get("$defs", {})):
        notes += ("a recursive value that is not optional is not described further",)
    return _heading(definition) | {"parametersJsonSchema": schema}, notes


def _heading(definition: Definition) -> JsonObject:
    # Gemini, and Claude on Bedrock, refuse an empty description.
    description = definition.description or definition.name
    return {"name": exported_name(definition.name), "description": description}


def _flattened(definition: Definition, adapt: Callable[[JsonObject], JsonObject]) -> _Built:
    """Return a draft 2020-12 schema with a plain object at its root, each part adapted."""
    schema, definitions = portable(definition.input_schema)
    merger = Merger(definitions)
    root = merger.root(schema)
    if used := reachable(root, definitions):
        root["$defs"] = used

    def visit(node: Any) -> Any:
        return adapt(with_children(node, visit)) if isinstance(node, dict) else node

    return visit(root), tuple(merger.notes)


def _with_items(node: JsonObject) -> JsonObject:
    if "array" in types_of(node) or "items" in node:
        return node | {"items": as_object(node.get("items", True))}
    return node


def _with_legal_keys(node: JsonObject) -> JsonObject:
    """Declare a property such as `$filter` by a pattern, which means the same."""
    for name in list(node.get("properties", ())):
        if not _ANTHROPIC_KEY.fullmatch(name):
            literal = re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name)
            node.setdefault("patternProperties", {})[f"^{literal}$"] = node["properties"].pop(name)
    return node


def _with_bare_reference(node: JsonObject) -> JsonObject:
    if "$ref" not in node or len(node) == 1:
        return node
    keyword = "allOf" if "anyOf" in node else "anyOf"
    reference = {"$ref": node.pop("$ref")}
    return node | {keyword: [*node.get(keyword, ()), reference]}


def _cut_required_cycles(definitions: JsonObject) -> bool:
    """Gemini unrolls a cycle only through optional properties. Tell whether any was cut."""
    cut = False
    for name, definition in definitions.items():
        optional = {
            id(inner)
            for node in nodes(definition)
            for key, child in node.get("properties", {}).items()
            if key not in node.get("required", ())
            for inner in nodes(child)
        }
        for node in nodes(definition):
            if "$ref" in node and id(node) not in optional and name in reachable(node, definitions):
                node["description"] = f"Another {target(node)}."
                del node["$ref"]
                cut = True
    if cut:  # a branch that lost its reference may now overlap another
        for node in nodes({"$defs": definitions}):
            if "oneOf" in node:
                node.setdefault("anyOf", node.pop("oneOf"))
    return cut


_FORMATS: dict[ProviderFormat, Callable[[Definition], _Built]] = {
    "mcp": _mcp,
    "openai": _openai,
    "openai-strict": _openai_strict,
    "anthropic": _anthropic,
    "gemini": _gemini,
}
