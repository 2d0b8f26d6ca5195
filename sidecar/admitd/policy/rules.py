"""Tells which tools a rule covers, and evaluates it. Admission combines the results."""

import json
import re
import shlex
import time
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import asdict

from admitd.contracts.canonical import canonical
from admitd.contracts.digests import digest
from admitd.contracts.globs import matches
from admitd.policy.definitions import Rule, Selector
from admitd.policy.errors import CannotTell
from admitd.policy.expression import Expression
from admitd.policy.scope import Scope
from admitd.registry.definitions import Definition

__all__ = ["CompiledRule", "Scope", "names", "selects"]

MAX_CAUSES = 8
MAX_CAUSE_CHARS = 200
MAX_EACH_SECONDS = 0.25
"""Of CPU time, for all the elements of one rule."""
LOOKUP = re.compile("user_said|known|recall")
"""Finds each use of a session's memory in an expression, and maybe more."""


def names(pattern: str, definition: Definition) -> bool:
    """Tell whether an entry of `tools` or `except`, `glob` or `glob@major`, names this tool."""
    glob, at, major = pattern.partition("@")
    return matches(glob, definition.name) and (
        not at or major == definition.version.partition(".")[0]
    )


def selects(selector: Selector, definition: Definition) -> bool:
    return (
        (not selector.effects or definition.effect in selector.effects)
        and (not selector.tools or any(names(tool, definition) for tool in selector.tools))
        and not any(names(tool, definition) for tool in selector.excepted)
    )


class CompiledRule:
    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self._each = Expression(rule.each)
        self._when = Expression(rule.when)

    @cached_property
    def digest(self) -> str:
        """Of all that decides when and how the rule applies. Approvals are bound to it."""
        rule = self.rule
        meaning: dict[str, object] = {
            "id": rule.id,
            "tools": sorted(set(rule.tools)),
            "effects": sorted(set(rule.effects)),
            "except": sorted(set(rule.excepted)),
            "when": rule.when,
            "then": rule.then,
        }
        # Only where they are set, so that the digest of a rule without them never changes.
        if rule.each:
            meaning["each"] = rule.each
        if rule.approvers:
            meaning["approvers"] = asdict(rule.approvers)
        return digest(canonical(meaning))

    @cached_property
    def reads(self) -> frozenset[str]:
        """The variables that `each` and the condition mention."""
        return self._each.reads | self._when.reads

    @cached_property
    def reads_only_the_call(self) -> bool:
        """If so, neither stored state nor another rule bears on its result."""
        text = self.rule.each + self.rule.when
        return "session" not in self.reads and "causes" not in text and not LOOKUP.search(text)

    def evaluate(self, scope: Scope) -> bool:
        """Tell whether the rule matches, or raise CannotTell."""
        if not self.rule.each:
            return self._when.holds(scope)
        found = scope.memo["causes", self.rule.id] = self._judge_each(scope)
        if found.doubt and not found.causes:
            raise CannotTell(found.doubt)
        if self.rule.then == "allow":
            return found.total > 0 and not found.causes
        return bool(found.causes)

    def causes(self, scope: Scope) -> tuple[str, ...]:
        """The first elements of `each` that speak against the call, as text for a person.

        For an allow rule those that fail its condition, and for any other those that meet it.
        """
        if not self.rule.each:
            return ()
        found = scope.memo.get(("causes", self.rule.id)) or self._judge_each(scope)
        return tuple(dict.fromkeys(map(_as_text, found.causes)))[:MAX_CAUSES]

    def _judge_each(self, scope: Scope) -> "_Elements":
        try:
            items = self._each.run(scope)
        except CannotTell as error:
            return _Elements([], str(error), 0)
        if not isinstance(items, list):
            return _Elements([], "`each` is not a list", 0)
        causes, doubt = [], ""
        deadline = time.thread_time() + MAX_EACH_SECONDS if len(items) > 1 else 0.0
        for i, item in enumerate(items):
            if i and time.thread_time() > deadline:
                doubt = "the expression takes too long"
                break
            try:
                if self._when.holds(scope.having(item=item)) != (self.rule.then == "allow"):
                    causes.append(item)
            except CannotTell as error:
                doubt = doubt or str(error)
        return _Elements(causes, doubt, len(items))


class _Elements(NamedTuple):
    """What a rule found in its `each`. The CEL function `causes` reads this too."""

    causes: list[object]
    doubt: str
    """Why an element, or the list, could not be judged."""
    total: int


def _as_text(item: object) -> str:
    if isinstance(item, dict) and isinstance(item.get("text"), str):
        item = item["text"]
    if isinstance(item, str):
        text = item
    elif isinstance(item, list) and all(isinstance(word, str) for word in item):
        text = shlex.join(item)
    else:
        text = json.dumps(item, ensure_ascii=False, default=str, skipkeys=True)
    return text if len(text) <= MAX_CAUSE_CHARS else text[: MAX_CAUSE_CHARS - 1] + "…"
