"""OpenAI's strict mode: every value typed, every object closed, every property required."""

import json
import re
from typing import Any

from admitd.contracts.types import JsonObject
from admitd.discovery.merging import Merger, types_of
from admitd.discovery.portable import REF_PREFIX, NotExportable, nodes, target

_LEVELS = 10
_PROPERTIES = 5000
_ENUM_VALUES = 1000
_LITERAL_CHARS = 120_000
_LONG_ENUM, _LONG_ENUM_CHARS = 250, 15_000

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_KEPT = {"number": _BOUNDS, "integer": _BOUNDS, "array": ("minItems", "maxItems")}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
# What strict mode refuses but a model can use goes into the description.
_TOLD = ("default", "format", "pattern", "minLength", "maxLength", "uniqueItems", "enum")
_TOLD_CHARS = 2000
_ABOUT = ("title", "description", "default")
_DROPPED = (
    *("not", "if", "contains", "propertyNames", "minProperties", "maxProperties"),
    *("dependentRequired", "dependentSchemas", "oneOf"),
)
# Look-around, back-references, word boundaries and Unicode classes.
_FANCY_PATTERN = re.compile(r"\(\?[^:]|\\[1-9bBkpP]")
_UNQUOTABLE = re.compile(r'["\x00-\x1f]')


def strict_schema(root: JsonObject, merger: Merger, *, closed: bool) -> JsonObject:
    """Raises NotExportable where strict mode would keep a model from making a valid call."""
    converter = _Converter(merger)
    if closed and not root["properties"]:
        root = {"additionalProperties": False} | root
    schema = converter.convert(root)
    if definitions := converter.definitions():
        schema["$defs"] = definitions
    _check_size(schema)
    return schema


class _Converter:
    def __init__(self, merger: Merger) -> None:
        self._merger = merger
        self._used: list[str] = []
        self._enum_values = 0

    def definitions(self) -> JsonObject:
        # Converting one definition may append more.
        return {name: self.convert(self._merger.definitions[name]) for name in self._used}

    def convert(self, given: Any) -> JsonObject:
        if isinstance(given, dict) and given.keys() - _ABOUT == {"$ref"}:
            if (name := target(given)) not in self._used:
                self._used.append(name)
            reference = {"$ref": REF_PREFIX + name}
            described = self._described({"anyOf": [reference]}, given)
            return described if "description" in described else reference

        schema = self._merger.merged(given)
        keyword = "anyOf" if "anyOf" in schema else "oneOf"
        if branches := schema.pop(keyword, None):
            if keyword == "oneOf":
                self._merger.note("`oneOf` became `anyOf`")
            about: JsonObject = {key: schema.pop(key) for key in _ABOUT if key in schema}
            # Strict mode takes nothing beside `anyOf`, so each branch gets the rest.
            whole = [{"allOf": [branch, schema]} if schema else branch for branch in branches]
            return self._described({"anyOf": [self.convert(branch) for branch in whole]}, about)

        for keyword in _DROPPED:
            if keyword in schema:
                self._merger.note(f"`{keyword}` is not enforced")
        if "const" in schema:
            schema["enum"] = [schema["const"]]
        types = _types(schema)
        result: JsonObject = {"type": types[0] if len(types) == 1 else types}
        for name in types:
            result |= {key: schema[key] for key in _KEPT.get(name, ()) if key in schema}
        if "string" in types:
            result |= _string_rules(schema)
        if "array" in types:
            if "prefixItems" in schema:
                raise NotExportable("an array is a tuple")
            result["items"] = self.convert(schema.get("items", True))
        if "object" in types:
            result |= self._members(schema)
        if "enum" in schema and self._enum_fits(schema["enum"]):
            result["enum"] = schema["enum"]
        return self._described(result, schema)

    def _members(self, schema: JsonObject) -> JsonObject:
        declared, required = schema.get("properties", {}), schema.get("required", ())
        others = schema.get("additionalProperties", schema.get("unevaluatedProperties"))
        conditional = [schema.get("then"), schema.get("else")]
        conditional += schema.get("dependentSchemas", {}).values()
        mentioned = {n for s in conditional for n in self._merger.merged(s).get("properties", ())}
        if (
            (others is not False and (not declared or others not in (None, True, {})))
            or "patternProperties" in schema
            or not declared.keys() >= {*required, *mentioned}
        ):
            raise NotExportable("an object takes properties that it does not list")
        if any(map(_UNQUOTABLE.search, declared)):
            raise NotExportable("a property's name holds a quote or a control character")
        if others in (True, {}):
            self._merger.note("an open object takes only the properties that it lists")
        properties = {
            name: self.convert(child) if name in required else _nullable(self.convert(child))
            for name, child in declared.items()
            if child != {"not": {}}
        }
        return {
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }

    def _enum_fits(self, values: list[Any]) -> bool:
        texts = "".join(value for value in values if isinstance(value, str))
        size = len(values) + 1  # with the null of an optional property
        if (
            not values
            or any(isinstance(value, dict | list) for value in values)
            or _UNQUOTABLE.search(texts)
            or self._enum_values + size > _ENUM_VALUES
            or (size > _LONG_ENUM and len(texts) > _LONG_ENUM_CHARS)
        ):
            return False
        self._enum_values += size
        return True

    def _described(self, result: JsonObject, schema: JsonObject) -> JsonObject:
        lost = {key: schema[key] for key in _TOLD if key in schema and key not in result}
        for keyword in sorted(lost.keys() - {"default"}):
            self._merger.note(f"`{keyword}` is not enforced")
        hints = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in lost.items()]
        told = "; ".join(hint for hint in hints if len(hint) <= _TOLD_CHARS)
        description = f"{schema.get('description', '')} {f'({told})' if told else ''}".strip()
        return result | {"description": description} if description else result


def _types(schema: JsonObject) -> list[str]:
    if types := types_of(schema):
        return types
    if (values := schema.get("enum")) and all(type(value) in _TYPE_NAMES for value in values):
        return list(dict.fromkeys(_TYPE_NAMES[type(value)] for value in values))
    if "properties" in schema:
        return ["object"]
    if "items" in schema:
        return ["array"]
    raise NotExportable("a value may be of any type")


def _string_rules(schema: JsonObject) -> JsonObject:
    rules = {}
    if schema.get("format") in _FORMATS:
        rules["format"] = schema["format"]
    if "pattern" in schema and not _FANCY_PATTERN.search(schema["pattern"]):
        rules["pattern"] = schema["pattern"]
    return rules


def _nullable(schema: JsonObject) -> JsonObject:
    null = {"type": "null"}
    if "$ref" in schema:
        return {"anyOf": [schema, null]}
    if "anyOf" in schema:
        has_null = any(branch.get("type") == "null" for branch in schema["anyOf"])
        return schema if has_null else schema | {"anyOf": [*schema["anyOf"], null]}
    if "null" not in (types := types_of(schema)):
        schema = schema | {"type": [*types, "null"]}
    if None not in schema.get("enum", [None]):
        schema = schema | {"enum": [*schema["enum"], None]}
    return schema


def _check_size(schema: JsonObject) -> None:
    definitions = schema.get("$defs", {})
    properties = [name for node in nodes(schema) for name in node.get("properties", ())]
    literals = [str(value) for node in nodes(schema) for value in node.get("enum", ())]
    if len(properties) > _PROPERTIES:
        raise NotExportable(f"the schema has more than {_PROPERTIES} properties")
    if sum(map(len, (*properties, *literals, *definitions))) > _LITERAL_CHARS:
        raise NotExportable(f"names and enum values exceed {_LITERAL_CHARS} characters")

    known: dict[str, int] = {}

    def levels(node: JsonObject) -> int:
        if "$ref" in node:
            if (name := target(node)) not in known:
                known[name] = 0  # recursion is allowed, and counts once
                known[name] = levels(definitions[name])
            return known[name]
        if "anyOf" in node:
            return max(map(levels, node["anyOf"]))
        inside = [*node.get("properties", {}).values(), *filter(None, [node.get("items")])]
        return 1 + max(map(levels, inside)) if inside else int("properties" in node)

    if levels(schema) > _LEVELS:
        raise NotExportable(f"the schema nests more than {_LEVELS} levels")
