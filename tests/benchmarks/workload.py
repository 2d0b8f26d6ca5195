"""The registry and the calls that the benchmarks share."""

import itertools
import json
import platform
import re
from pathlib import Path

from admitd.authoring.build import build_payload
from admitd.snapshot.envelope import seal
from admitd.snapshot.keys import generate_key, public_pem
from admitd.v1 import admission_pb2 as pb

CALLER = {"project": "bench", "subject": "agent:coder", "session": "s1"}
SCHEMA = {
    "type": "object",
    "properties": {
        "path": {"type": "string", "maxLength": 4096},
        "text": {"type": "string"},
        "limit": {"type": "integer", "minimum": 1},
        "mode": {"enum": ["fast", "exact"]},
        "tags": {"type": "array", "items": {"type": "string"}, "maxItems": 16},
    },
    "required": ["path"],
    "additionalProperties": False,
}
PATH_RULE = {
    "id": "workspace-only",
    "tools": ["tool_*"],
    "when": '!path_within(args.path, "/srv/app")',
    "then": "deny",
}
SHELL_RULE = {
    "id": "everyday",
    "tools": ["bash"],
    "when": 'commands_all(args.command, ["ls", "grep", "head", "cd", "make test", "git status"])',
    "then": "allow",
}
_KEY = generate_key()
_numbers = itertools.count()


def registry(tools=128, rules=()):
    bash = {
        "name": "bash",
        "version": "1.0.0",
        "effect": "execute",
        "input_schema": {"type": "object", "properties": {"command": {"type": "string"}}},
    }
    others = [
        {
            "name": f"tool_{n}",
            "version": "1.0.0",
            "description": f"Reads part {n} of a file in the workspace, and returns its lines.",
            "effect": "read",
            "permissions": ["fs.read"],
            "input_schema": SCHEMA,
        }
        for n in range(tools - 1)
    ]
    return {
        "name": "bench",
        "tools": [bash, *others],
        "roles": {"operator": {"level": "danger", "permissions": ["tool.call:*", "fs.*"]}},
        "projects": {"bench": {"bindings": {CALLER["subject"]: "operator"}}},
        "rules": list(rules),
    }


def publish(folder, content, name="bench.snapshot"):
    """Build and sign a registry, and return the flags that serve it."""
    (folder / "registry.json").write_text(json.dumps(content))
    (folder / "bench.pub").write_bytes(public_pem(_KEY.public_key()))
    payload = build_payload([folder / "registry.json"]).payload
    (folder / name).write_bytes(seal(payload, [_KEY]))
    return ["--snapshot", str(folder / name), "--trust", str(folder / "bench.pub")]


def request(size=300):
    """Return a call of `size` bytes that no earlier one equals."""
    n = next(_numbers)
    arguments = {
        "path": f"/srv/app/src/module_{n}.py",
        "limit": n % 500 + 1,
        "mode": "exact",
        "tags": ["source", "python"],
        "text": "",
    }
    room = size - len(json.dumps(arguments))
    arguments["text"] = ("the quick brown fox jumps " * (room // 26 + 1))[:room]
    return _request(n, f"tool_{n % 127}", arguments)


def shell_request():
    n = next(_numbers)
    return _request(n, "bash", {"command": f"cd src/m{n} && grep -rn 'todo {n}' . | head -20"})


def _request(n, tool, arguments):
    return pb.AdmitRequest(
        caller=CALLER, tool=tool, arguments_json=json.dumps(arguments), call_id=f"bench-{n:012}"
    )


def memory_mb(pid):
    """Return a process's resident memory, and the part of it that no file backs, in MB."""
    text = Path(f"/proc/{pid}/status").read_text()
    return tuple(
        int(re.search(rf"{field}:\s+(\d+) kB", text)[1]) * 1024 / 1e6
        for field in ("VmRSS", "RssAnon")
    )


def machine():
    info = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", info)
    cores = info.count("processor\t")
    return f"{cores} cores of {model[1] if model else '?'}, Python {platform.python_version()}"
