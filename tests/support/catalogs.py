"""Snapshots for discovery: from a few made-up tools, the real catalogs or a search set."""

import json
import re

from admitd.contracts.types import Caller
from admitd.policy.definitions import Project, Role
from admitd.registry.definitions import Definition, definition_text
from admitd.registry.names import exported_name
from admitd.snapshot.payload import Payload, encode_payload
from admitd.snapshot.snapshot import Snapshot
from tests.support.data import public_data, read_jsonl

OWNER = Caller(project="demo", subject="user:owner")
READER = Caller(project="demo", subject="agent:reader")

# The share of queries that must have a labelled tool among the first five: by words, with a model.
SEARCH_TARGETS = {
    "metatool": (0.62, 0.78),
    "bfcl": (0.87, 0.90),
    "livemcp": (0.58, 0.66),
    "acebench-zh": (0.98, 0.98),
}


def tool(name, description="", **fields):
    fields = {"version": "1.0.0", "effect": "read", "input_schema": {"type": "object"}} | fields
    return Definition(name=name, description=description, **fields)


def snapshot_of(definitions, defaults=None):
    payload = Payload(
        name="discovery",
        sequence=1,
        tools=tuple(map(definition_text, definitions)),
        defaults=defaults or {},
        roles={
            "owner": Role(level="admin", permissions=("*",)),
            "reader": Role(level="read", permissions=("tool.call:*",)),
        },
        projects={"demo": Project(bindings={OWNER.subject: "owner", READER.subject: "reader"})},
    )
    return Snapshot(encode_payload(payload))


def real_tools():
    """All 1,507, each named after its server too."""
    return [
        _listed(entry, f"{path.stem}.{entry['name']}")
        for path in sorted(public_data("catalogs").glob("*.json"))
        for entry in json.loads(path.read_bytes())["tools"]
    ]


def search_set(name):
    """Return the tools, and each query with the names of the tools labelled for it."""
    entries = json.loads(public_data("search", f"{name}.tools.json").read_bytes())
    queries = read_jsonl(public_data("search", f"{name}.queries.jsonl"))
    return (
        [_listed(entry, entry["name"]) for entry in entries],
        [(case["query"], set(map(_registry_name, case["relevant"]))) for case in queries],
    )


def found_in_five(catalog, queries):
    hits = sum(
        any(match.entry.tool.name in relevant for match in catalog.search(OWNER, query, 5, ""))
        for query, relevant in queries
    )
    return hits / len(queries)


def _listed(entry, name):
    schema = entry.get("inputSchema") or {"type": "object"}
    return tool(_registry_name(name), entry.get("description") or "", input_schema=schema)


def _registry_name(name):
    return name if re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", name) else exported_name(name)
