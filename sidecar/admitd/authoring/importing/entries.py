"""Turns what a server says about a tool into the tool's entry in a registry file."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import msgspec

from admitd.authoring.importing.drafts import modern_schema
from admitd.contracts.canonical import canonical
from admitd.contracts.digests import digest
from admitd.contracts.types import JsonObject

_NAME_CHARS = 128
_HINT_DEFAULTS = {
    "readOnlyHint": False,
    "destructiveHint": True,
    "idempotentHint": False,
    "openWorldHint": True,
}


def source_digest(tool: JsonObject) -> str:
    """Digest an MCP tool, the same however an SDK writes its nulls, defaults and extra fields."""
    said = {key: tool.get(key) or None for key in ("name", "description", "outputSchema")}
    said |= {"inputSchema": tool.get("inputSchema"), "annotations": _hints(tool)}
    return digest(canonical(whole_text(without_nulls(said))))


def tool_entry(tool: JsonObject, name: str, server: str) -> JsonObject:
    """Return the entry of an MCP tool, with its fields in the order that a reviewer reads them."""
    hints = _hints(tool)
    if hints["readOnlyHint"]:
        effect, risk = "read", "low"
    else:
        effect = "external" if hints["openWorldHint"] else "write"
        risk = "high" if hints["destructiveHint"] else "medium"
    entry: JsonObject = {"name": name, "version": "1.0.0"}
    if (description := tool.get("description")) and isinstance(description, str):
        entry["description"] = description
    entry |= {"effect": effect, "risk": risk}
    entry |= {"retry_safe": hints["idempotentHint"], "concurrency_safe": False}
    schema = tool.get("inputSchema")
    entry["input_schema"] = {"type": "object"} | (
        {"properties": {}} if schema is None else modern_schema(schema)
    )
    if (output := tool.get("outputSchema")) and isinstance(output, dict):
        entry["output_schema"] = modern_schema(output)
    entry["source"] = {"server": server, "name": tool["name"], "digest": source_digest(tool)}
    return entry


def legal_names(names: Collection[str], prefix: str) -> dict[str, str]:
    """Give each of a server's names a different legal one. A legal name only gains the prefix."""
    cleaned = {name: prefix + re.sub(r"[^A-Za-z0-9_.-]", "_", name) for name in names}
    uses = Counter(cleaned.values())
    for name, legal in cleaned.items():
        ambiguous = legal != prefix + name and (uses[legal] > 1 or not name.isascii())
        if ambiguous or len(legal) > _NAME_CHARS:
            suffix = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
            cleaned[name] = f"{legal[: _NAME_CHARS - 9]}_{suffix}"
    return cleaned


def _hints(tool: JsonObject) -> dict[str, bool]:
    claims = tool.get("annotations")
    claims = claims if isinstance(claims, dict) else {}
    return {
        hint: claims[hint] if isinstance(claims.get(hint), bool) else default
        for hint, default in _HINT_DEFAULTS.items()
    }


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(child) for key, child in value.items() if child is not None}
    return [without_nulls(child) for child in value] if isinstance(value, list) else value


def whole_text(value: Any) -> Any:
    """Replace the halves of characters that truncation leaves, which cannot be signed."""
    with suppress(UnicodeError):
        msgspec.json.encode(value)
        return value
    if isinstance(value, dict):
        return {whole_text(key): whole_text(child) for key, child in value.items()}
    if isinstance(value, list):
        return [whole_text(child) for child in value]
    return re.sub(r"[\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else value
