"""What the hook can see and the sidecar cannot: the project's folder, and symbolic links."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from admitd.client.arguments import real_path
from admitd.contracts.pointers import parse_selector, select
from admitd.contracts.types import JsonObject
from admitd.integrations.hooks.events import Event
from admitd.integrations.hooks.hosts import Host

# Codex trims a header before it reads it, so one counts whatever stands before it on its line.
_PATCH_FILE = re.compile(r"^[^\w+\n-]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*)", re.M)


def facts_for(definition: JsonObject, event: Event, host: Host) -> str:
    """Return those of the hook's facts that the tool's `facts_schema` lists."""
    wanted = definition.get("facts_schema", {}).get("properties", {})
    facts: JsonObject = {}
    if "workspace" in wanted:
        facts["workspace"] = real_path(_workspace(event, host))
    if "real_paths" in wanted:
        named = set(_paths(definition, event))
        if host.lenient_paths:
            named |= {path[1:].lstrip("/\\") for path in named if path.startswith("@")}
            named |= set(map(unquote, named))
        facts["real_paths"] = sorted({_resolved(path, event.cwd) for path in named})
    return json.dumps(facts) if facts else ""


def _workspace(event: Event, host: Host) -> str:
    """The folder that the agent was started in, for as long as it stays inside."""
    start = event.workspace_cwd or os.environ.get(host.workspace_variable)
    return start if start and Path(event.cwd).is_relative_to(start) else event.cwd


def _paths(definition: JsonObject, event: Event) -> Iterator[str]:
    arguments: Any = json.loads(event.arguments, parse_int=float)
    for selector in definition.get("paths", ()):
        for _, value in select(arguments, parse_selector(selector)):
            values = value if isinstance(value, list) else [value]
            yield from (each for each in values if isinstance(each, str))
    match event.tool_name, arguments:
        case "apply_patch", {"command": str(patch)}:
            for path in _PATCH_FILE.findall(patch):
                yield from (path.rstrip(), path.strip())


def _resolved(path: str, cwd: str) -> str:
    return real_path(os.path.expanduser(path), cwd)  # noqa: PTH111 - Path's raises for `~nobody`
