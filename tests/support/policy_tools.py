"""A small registry with every kind of rule, for the tests of the policy tools."""

import json

from tests.support.authoring import admitd, write


def tool(name, effect="read", properties=None, **more):
    schema = {"type": "object", "properties": properties or {}}
    return {"name": name, "version": "1.0.0", "effect": effect, "input_schema": schema, **more}


def shop():
    money = {"amount": {"type": "number"}, "card": {"type": "string", "pattern": "^[0-9]+$"}}
    return {
        "tools": [
            tool("deploy", "execute"),
            tool("fetch", labels=["untrusted"]),
            tool("mail", "external", {"to": {"type": "string"}}),
            tool("note", "read", {"n": {"type": "integer"}}, repair=True, aliases=["memo"]),
            tool("refund", "external", money, sensitive=["card"]),
            tool("run_tests"),
            tool("wipe", "write", level="admin"),
        ],
        "roles": {
            "worker": {"level": "danger", "permissions": ["tool.call:*"]},
            "owner": {"level": "admin", "permissions": ["*"]},
        },
        "projects": {"shop": {"bindings": {"agent:*": "worker", "user:owner": "owner"}}},
        "rules": [
            rule("after-web", "note", "ask", '"untrusted" in session.labels'),
            rule("tested", "deploy", "deny", '!("run_tests" in session.completed)'),
            rule("deploys", "deploy", "allow"),
            rule("small", "refund", "allow", "args.amount <= 100"),
            rule("no-sevens", "note", "deny", "has(args.n) && args.n == 7") | {"shadow": True},
        ],
        "limits": [
            {"id": "budget", "tools": ["refund"], "per": "subject", "window": "1h", "max": 300}
            | {"amount": "args.amount"}
        ],
    }


def rule(name, tool_name, then, when=""):
    return {"id": name, "tools": [tool_name], "then": then} | ({"when": when} if when else {})


def entry(registry, name):
    """Find a tool, rule or limit, to change it."""
    entries = registry["tools"] + registry["rules"] + registry["limits"]
    return next(each for each in entries if name == each.get("id", each.get("name")))


def saved(folder, registry):
    return write(folder, {"registry.json": registry})


def json_lines(*args, code=0):
    return [json.loads(line) for line in admitd(*args, "--json", code=code).stdout.splitlines()]
