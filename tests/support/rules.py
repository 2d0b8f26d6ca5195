"""Evaluates one expression as a rule does."""

from admitd.contracts.types import Caller
from admitd.policy.definitions import Rule
from admitd.policy.errors import CannotTell
from admitd.policy.rules import CompiledRule, Scope
from admitd.registry.definitions import Definition


def tool(name="t", schema=None, **fields):
    fields = {"version": "1.0.0", "effect": "read", **fields}
    return Definition(name=name, input_schema=schema or {"type": "object"}, **fields)


def scope(args=None, *, facts=None, cwd="", definition=None, **more):
    caller = Caller(project="demo", subject="agent:a", session="s1", cwd=cwd)
    return Scope(definition or tool(), caller, args or {}, facts or {}, **more)


def rule(when):
    return CompiledRule(Rule(id="r", when=when, then="deny"))


def answer(function, *arguments):
    """True, False, or None for "cannot tell"."""
    try:
        return function(*arguments)
    except CannotTell:
        return None


def judge(when, args=None, **more):
    return answer(rule(when).evaluate, scope(args, **more))
