"""Rewrites a schema into the one dialect that the provider formats start from."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import referencing
import referencing.exceptions
import referencing.jsonschema

from admitd.contracts.errors import AdmitdError
from admitd.contracts.types import JsonObject

if TYPE_CHECKING:
    from referencing._core import Resolver

REF_PREFIX = "#/$defs/"

_ONE = frozenset(
    {"items", "contains", "additionalProperties", "propertyNames", "contentSchema"}
    | {"not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties"}
)
_LIST = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
_MAP = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs"})
_REFS = ("$ref", "$dynamicRef", "$recursiveRef")
_OLD_DRAFTS = (referencing.jsonschema.DRAFT6, referencing.jsonschema.DRAFT7)


class NotExportable(AdmitdError):
    """A provider's format cannot express the tool."""


def portable(schema: JsonObject) -> tuple[JsonObject, JsonObject]:
    """Return an equal draft 2020-12 schema, and apart from it what its `$ref`s name.

    Each reference becomes `#/$defs/NAME`, so that any part can be rewritten without breaking one.
    """
    rewriter = _Rewriter(schema)
    return as_object(rewriter.rewrite(schema, rewriter.resolver)), rewriter.definitions()


def as_object(schema: Any) -> JsonObject:
    return schema if isinstance(schema, dict) else {} if schema else {"not": {}}


def with_children(schema: JsonObject, change: Callable[[Any], Any]) -> JsonObject:
    """Copy a schema, with `change` applied to each schema directly inside it."""
    changed = dict(schema)
    for keyword, value in schema.items():
        if keyword in _ONE:
            changed[keyword] = change(value)
        elif keyword in _LIST:
            changed[keyword] = [change(child) for child in value]
        elif keyword in _MAP:
            changed[keyword] = {name: change(child) for name, child in value.items()}
    return changed


def nodes(schema: Any) -> Iterator[JsonObject]:
    """Yield a schema and each one within it, without following references."""
    pending = [schema]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield node
            with_children(node, pending.append)


def target(schema: JsonObject) -> str:
    name: str = schema["$ref"].removeprefix(REF_PREFIX)
    return name


def reachable(schema: Any, definitions: JsonObject) -> JsonObject:
    """Return the definitions that a schema uses, directly or not."""
    used: JsonObject = {}
    pending = [schema]
    while pending:
        for node in nodes(pending.pop()):
            if "$ref" in node and (name := target(node)) not in used:
                used[name] = definitions[name]
                pending.append(used[name])
    return used


class _Rewriter:
    def __init__(self, schema: JsonObject) -> None:
        self._draft = referencing.jsonschema.specification_with(
            schema.get("$schema", ""), default=referencing.jsonschema.DRAFT202012
        )
        root = self._draft.create_resource(schema)
        self.resolver = referencing.Registry[Any]().resolver_with_root(root)
        self._names: dict[int, str] = {}
        self._taken: set[str] = set()
        self._targets: list[tuple[str, Any, Resolver[Any]]] = []

    def definitions(self) -> JsonObject:
        # Rewriting one target may append more.
        return {name: as_object(self.rewrite(s, at)) for name, s, at in self._targets}

    def rewrite(self, schema: Any, resolver: "Resolver[Any]") -> Any:
        if not isinstance(schema, dict):
            return schema
        if self._draft in _OLD_DRAFTS and "$ref" in schema:  # there, its siblings do not apply
            schema = {key: schema[key] for key in ("$ref", "description") if key in schema}
        rewritten = with_children(_modern(schema), lambda child: self._descend(child, resolver))
        if "properties" in rewritten:
            rewritten["properties"] = {n: as_object(s) for n, s in rewritten["properties"].items()}
        for keyword in _REFS:
            if keyword in schema:
                rewritten["$ref"] = REF_PREFIX + self._name(schema[keyword], resolver)
        return rewritten

    def _descend(self, child: Any, resolver: "Resolver[Any]") -> Any:
        if isinstance(child, dict) and "$id" in child:
            resolver = resolver.in_subresource(self._draft.create_resource(child))
        return self.rewrite(child, resolver)

    def _name(self, reference: str, resolver: "Resolver[Any]") -> str:
        try:
            found = resolver.lookup(reference)
        except referencing.exceptions.Unresolvable:
            raise NotExportable(f"the reference {reference[:128]!r} leaves the schema") from None
        if (name := self._names.get(id(found.contents))) is None:
            name = re.sub(r"[^A-Za-z0-9_]", "_", re.split("[/#]", reference)[-1])[:48] or "root"
            while name in self._taken:
                name = f"{name}_{len(self._taken)}"
            self._taken.add(name)
            self._names[id(found.contents)] = name
            self._targets.append((name, found.contents, found.resolver))
        return name


def _modern(schema: JsonObject) -> JsonObject:
    """Respell older drafts' keywords, and drop identifiers and extensions."""
    modern = {
        keyword: value
        for keyword, value in schema.items()
        if not keyword.startswith(("$", "x-")) and keyword != "definitions"
    }
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(modern.get(flag), bool) and modern.pop(flag) and bound in modern:
            modern[flag] = modern.pop(bound)
    rest = modern.pop("additionalItems", True)
    if isinstance(modern.get("items"), list):
        modern["prefixItems"], modern["items"] = modern["items"], rest
    for name, needs in modern.pop("dependencies", {}).items():
        keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
        modern[keyword] = {**modern.get(keyword, {}), name: needs}
    return modern
