"""Finds the rules and limits of a tool, and evaluates each. Admission combines the results."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from admitd.contracts.canonical import canonical
from admitd.contracts.digests import digest
from admitd.contracts.durations import parse_duration_ms
from admitd.contracts.errors import AdmitdError
from admitd.contracts.globs import matches
from admitd.policy.definitions import Limit, Rule, Selector
from admitd.policy.errors import BadExpression, CannotTell
from admitd.policy.scope import Scope
from admitd.registry.definitions import Definition

if TYPE_CHECKING:
    from admitd.policy.cel.program import Program

__all__ = ["CompiledLimit", "CompiledRule", "RuleSet", "Scope", "ToolRules", "names", "selects"]

MAX_KEY_BYTES = 4096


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


class _Expression:
    """CEL text, compiled on first use, so that a registry without any never loads CEL."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _program(self) -> "Program | str":
        from admitd.policy.cel.program import Program

        try:
            return Program(self.text)
        except BadExpression:
            return "the expression does not compile"

    @property
    def reads(self) -> frozenset[str]:
        if not self.text or isinstance(self._program, str):
            return frozenset()
        return self._program.reads

    def run(self, scope: Scope) -> object:
        if isinstance(self._program, str):
            raise CannotTell(self._program)
        return self._program.run(scope)


class CompiledRule:
    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self._when = _Expression(rule.when)

    @cached_property
    def digest(self) -> str:
        """Of all that decides when and how the rule applies. Approvals are bound to it."""
        rule = self.rule
        meaning = {
            "id": rule.id,
            "tools": sorted(set(rule.tools)),
            "effects": sorted(set(rule.effects)),
            "except": sorted(set(rule.excepted)),
            "when": rule.when,
            "then": rule.then,
        }
        return digest(canonical(meaning))

    @cached_property
    def reads(self) -> frozenset[str]:
        """The variables that the condition mentions."""
        return self._when.reads

    def evaluate(self, scope: Scope) -> bool:
        """Tell whether the condition holds, or raise CannotTell."""
        if not self.rule.when:
            return True
        result = self._when.run(scope)
        if not isinstance(result, bool):
            raise CannotTell("the condition is neither true nor false")
        return result


class CompiledLimit:
    def __init__(self, limit: Limit) -> None:
        self.limit = limit
        self.window_ms = parse_duration_ms(limit.window)
        self.max = Decimal(str(limit.max))
        self._key = _Expression(limit.key)
        self._amount = _Expression(limit.amount)

    @cached_property
    def reads(self) -> frozenset[str]:
        """The variables that the key and the amount mention."""
        return self._key.reads | self._amount.reads

    def key(self, scope: Scope) -> str:
        """Name the budget that this call spends from, or raise CannotTell."""
        if not self.limit.key:
            return ""
        value = self._run(self._key, scope)
        try:
            text = canonical(value)
        except AdmitdError:
            raise CannotTell("the key is not a JSON value") from None
        return text.decode() if len(text) <= MAX_KEY_BYTES else digest(text)

    def amount(self, scope: Scope) -> Decimal:
        """Return what this call spends, which may be negative, or raise CannotTell."""
        if not self.limit.amount:
            return Decimal(1)
        result = self._run(self._amount, scope)
        if type(result) not in (int, float) or not Decimal(str(result)).is_finite():
            raise CannotTell("the amount is not a number")
        return Decimal(str(result))

    def _run(self, expression: _Expression, scope: Scope) -> object:
        if "session" in expression.reads:
            raise CannotTell("a limit cannot read `session`")
        return expression.run(scope)


class ToolRules(NamedTuple):
    """Those whose selectors fit one tool, in the order written."""

    rules: tuple[CompiledRule, ...]
    limits: tuple[CompiledLimit, ...]
    may_ask: bool


class RuleSet:
    def __init__(self, rules: Sequence[Rule], limits: Sequence[Limit]) -> None:
        self._rules = [CompiledRule(rule) for rule in rules]
        self._limits = [CompiledLimit(limit) for limit in limits]
        self._by_tool: dict[tuple[str, str], ToolRules] = {}

    def for_tool(self, definition: Definition) -> ToolRules:
        key = (definition.name, definition.version)
        found = self._by_tool.get(key)
        if found is None:
            rules = tuple(each for each in self._rules if selects(each.rule, definition))
            limits = tuple(each for each in self._limits if selects(each.limit, definition))
            verdicts = {each.rule.then for each in rules} | {each.limit.then for each in limits}
            found = self._by_tool[key] = ToolRules(rules, limits, "ask" in verdicts)
        return found
