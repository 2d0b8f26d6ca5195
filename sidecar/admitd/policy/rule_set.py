"""Finds the parts of a policy whose selectors fit one tool."""

from collections.abc import Sequence
from typing import NamedTuple

from admitd.policy.definitions import GrantEntry, Limit, Redaction, Remember, Rule
from admitd.policy.grants import CompiledGrant
from admitd.policy.limits import CompiledLimit
from admitd.policy.remember import CompiledRemember
from admitd.policy.rules import LOOKUP, CompiledRule, selects
from admitd.registry.definitions import Definition
from admitd.registry.names import UNLISTED_TOOL


class ToolRules(NamedTuple):
    """Each kind is in the order written."""

    rules: tuple[CompiledRule, ...]
    limits: tuple[CompiledLimit, ...]
    remember: tuple[CompiledRemember, ...]
    grants: tuple[CompiledGrant, ...]
    redactions: tuple[Redaction, ...]
    may_ask: bool
    looks_up: bool
    """False if no rule or grant can read the session's memory."""


class RuleSet:
    def __init__(
        self,
        rules: Sequence[Rule],
        limits: Sequence[Limit],
        remember: Sequence[Remember] = (),
        grants: Sequence[GrantEntry] = (),
        redactions: Sequence[Redaction] = (),
    ) -> None:
        self._rules = [CompiledRule(rule) for rule in rules]
        self._limits = [CompiledLimit(limit) for limit in limits]
        self._remember = [CompiledRemember(entry) for entry in remember]
        self.grant_entries = {each.digest: each for each in map(CompiledGrant, grants)}
        self.redactions = tuple(redactions)
        self._by_tool: dict[tuple[str, str], ToolRules] = {}

    def for_tool(self, definition: Definition) -> ToolRules:
        key = (definition.name, definition.version)
        found = self._by_tool.get(key)
        if found is None:
            found = self._by_tool[key] = self._select(definition)
        return found

    def _select(self, tool: Definition) -> ToolRules:
        rules = tuple(each for each in self._rules if selects(each.rule, tool))
        limits = tuple(each for each in self._limits if selects(each.limit, tool))
        remember = tuple(each for each in self._remember if selects(each.entry, tool))
        grants = tuple(each for each in self.grant_entries.values() if selects(each.entry, tool))
        redactions = tuple(each for each in self.redactions if selects(each, tool))
        verdicts = {each.rule.then for each in rules} | {each.limit.then for each in limits}
        texts = [each.rule.each + each.rule.when for each in rules]
        texts += [each.entry.when + each.entry.keys for each in grants]
        may_ask = "ask" in verdicts or tool.name == UNLISTED_TOOL
        return ToolRules(
            rules, limits, remember, grants, redactions, may_ask, any(map(LOOKUP.search, texts))
        )
