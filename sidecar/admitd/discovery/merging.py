"""Folds `allOf`, `$ref` and the root's alternatives into plain schemas, which providers want."""

from typing import Any

from admitd.contracts.types import JsonObject
from admitd.discovery.portable import NotExportable, as_object, target

_ANNOTATIONS = frozenset({"title", "description", "default", "examples", "deprecated"})
_NOT_AT_ROOT = ("anyOf", "oneOf", "allOf", "not", "enum", "const")
_STEPS = 20_000


class Merger:
    """Works on portable schemas. Where parts cannot be joined exactly, the result accepts more."""

    def __init__(self, definitions: JsonObject) -> None:
        self.definitions = definitions
        self.notes: dict[str, None] = {}
        """How the schema has changed, each note once."""
        self._steps = 0

    def note(self, text: str) -> None:
        self.notes[text] = None

    def merged(self, schema: Any) -> JsonObject:
        """Return the schema without `$ref` and `allOf` at its top."""
        self._steps += 1
        if self._steps > _STEPS:  # references that share targets multiply as they unfold
            raise NotExportable("the schema is too large once its references are followed")
        result = dict(as_object(schema))
        parts = list(result.pop("allOf", ()))
        if "$ref" in result:
            parts.append(self.definitions[target(result)])
            del result["$ref"]
        for part in parts:
            result = self._both(result, self.merged(part))
        return result

    def root(self, schema: Any) -> JsonObject:
        """Return one object schema that lists the properties of all the alternatives."""
        root = self.merged(schema)
        for keyword in ("anyOf", "oneOf"):
            if keyword in root:
                branches = [self.root(branch) for branch in root[keyword]]
                root = self._both(root, _either(branches, root.get("properties", {})))
        for keyword in _NOT_AT_ROOT:
            if keyword in root:
                del root[keyword]
                self.note(f"`{keyword}` at the root is not enforced")
        return root | {"type": "object", "properties": root.get("properties", {})}

    def _both(self, first: JsonObject, second: JsonObject) -> JsonObject:
        joined = second | first
        for keyword in sorted(first.keys() & second.keys() - _ANNOTATIONS):
            ours, theirs = first[keyword], second[keyword]
            if ours == theirs:
                continue
            if keyword == "properties":
                joined[keyword] = ours | theirs
                for name in ours.keys() & theirs.keys():
                    joined[keyword][name] = _all_of(ours[name], theirs[name])
            elif keyword == "items":
                joined[keyword] = _all_of(ours, theirs)
            elif keyword == "required":
                joined[keyword] = list(dict.fromkeys(ours + theirs))
            elif keyword == "type":
                joined[keyword] = _common_types(types_of(first), types_of(second))
            elif keyword == "enum":
                joined[keyword] = [value for value in ours if value in theirs] or ours
            else:
                self.note(f"of two `{keyword}` on one value, only one is enforced")
        return joined


def types_of(schema: JsonObject) -> list[str]:
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else list(types)


def _common_types(ours: list[str], theirs: list[str]) -> str | list[str]:
    def fits(name: str, types: list[str]) -> bool:
        return name in types or (name == "integer" and "number" in types)

    names = dict.fromkeys(ours + theirs)
    common = [name for name in names if fits(name, ours) and fits(name, theirs)] or ours
    return common[0] if len(common) == 1 else common


def _all_of(first: Any, second: Any) -> Any:
    return first if first == second else {"allOf": [first, second]}


def _either(branches: list[JsonObject], declared: JsonObject) -> JsonObject:
    choices: dict[str, list[JsonObject]] = {}
    for branch in branches:
        for name, schema in branch["properties"].items():
            if schema not in choices.setdefault(name, []):
                choices[name].append(schema)
    properties = {
        name: schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
        for name, schemas in choices.items()
        # What one alternative adds to a property of the root does not hold for the others.
        if name not in declared or all(name in branch["properties"] for branch in branches)
    }
    required = [
        name
        for name in branches[0].get("required", ())
        if all(name in branch.get("required", ()) for branch in branches)
    ]
    return {"properties": properties} | ({"required": required} if required else {})
