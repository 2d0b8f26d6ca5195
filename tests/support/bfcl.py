"""The 1,681 labelled calls of the Berkeley Function Calling Leaderboard, as registry tools."""

from functools import cache
from typing import NamedTuple

from tests.support.data import public_data, read_jsonl

REFUSED_CLOSED = 21
REFUSED_OPEN = 19

_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


class Case(NamedTuple):
    tool: dict
    """An entry for a registry file's `tools`, named by the case's id. Shared: copy to change it."""
    arguments: dict


@cache
def bfcl_cases():
    return tuple(
        Case(_tool(record), record["arguments"])
        for path in sorted(public_data("calls").glob("*.jsonl"))
        for record in read_jsonl(path)
    )


def _tool(record):
    return {
        "name": record["id"],
        "version": "1.0.0",
        "description": record["tool"]["description"],
        "effect": "read",
        "input_schema": _schema(record["tool"]["parameters"]),
    }


def _schema(written):
    schema = dict(written)
    if schema.get("type") == "any":
        del schema["type"]
    elif "type" in schema:
        schema["type"] = _TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        schema["properties"] = {name: _schema(p) for name, p in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _schema(schema["items"])
    return schema
