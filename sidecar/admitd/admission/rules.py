"""Combines a call's rules. Deny beats ask beats allow, whatever their order."""

from admitd.admission.decision import Ask, RuleResult
from admitd.admission.plan import Action, Judged, Plan
from admitd.contracts.errors import Denial
from admitd.contracts.reasons import Reason
from admitd.policy.access import needs_approval_by_default
from admitd.policy.errors import CannotTell
from admitd.policy.rules import CompiledRule
from admitd.policy.scope import Scope
from admitd.registry.names import UNLISTED_TOOL

Matches = list[tuple[CompiledRule, RuleResult]]


def judge_ahead(plan: Plan) -> Plan:
    """Evaluate the rules that read only the call. It may run in a thread, before any lock."""
    if action := plan.action:
        scope = Scope(action.tool.outline, plan.caller, action.arguments, action.facts, action.role)
        plan.judged = {
            each: (_evaluate(each, scope, None), scope.memo.get(("causes", each.rule.id)))
            for each in action.rules.rules
            if each.reads_only_the_call
        }
    return plan


def evaluate_rules(plan: Plan, action: Action, scope: Scope) -> Matches:
    """Put every result in the decision, and return those that count."""
    rules = action.rules.rules
    results = plan.decision.rules = tuple([_evaluate(rule, scope, plan.judged) for rule in rules])
    return [
        pair for pair in zip(rules, results, strict=True) if pair[1].matched and not pair[1].shadow
    ]


def apply_rules(plan: Plan, action: Action, matched: Matches, deny_unmatched: bool) -> list[Ask]:
    name = action.tool.name
    if not matched and deny_unmatched:
        raise Denial(Reason.UNMATCHED, f"No rule permits this call of {name}.")
    for rule, result in matched:
        if result.then == "deny":
            raise Denial(Reason.RULE, _explain(rule, result, "denies"), rule_id=result.id)
    if matched:
        plan.decision.rule_id = matched[0][1].id
        if asks := [_ask(plan, rule, result) for rule, result in matched if result.then == "ask"]:
            return asks
    if name == UNLISTED_TOOL:
        return [Ask("default", "A tool that the registry does not list always needs approval.")]
    if not matched and needs_approval_by_default(plan.caller.subject, action.tool.outline):
        return [Ask("default", f"An agent needs approval to call {name}.")]
    return []


def _evaluate(compiled: CompiledRule, scope: Scope, judged: Judged | None) -> RuleResult:
    rule = compiled.rule
    if judged and compiled in judged:
        result, scope.memo["causes", rule.id] = judged[compiled]
        return result
    try:
        return RuleResult(rule.id, rule.then, compiled.evaluate(scope), "", rule.shadow)
    except CannotTell as error:
        return RuleResult(rule.id, rule.then, rule.then != "allow", str(error), rule.shadow)


def _ask(plan: Plan, compiled: CompiledRule, result: RuleResult) -> Ask:
    message, approvers = _explain(compiled, result, "asks for approval of"), compiled.rule.approvers
    if approvers and approvers.independent and not plan.caller.on_behalf_of.strip():
        why = "It needs an independent approver, but the caller does not say whom it works for."
        raise Denial(Reason.RULE, f"{message} {why}", rule_id=result.id)
    return Ask(compiled.digest, message, Reason.RULE, result.id, approvers)


def _explain(compiled: CompiledRule, result: RuleResult, verb: str) -> str:
    message = compiled.rule.message or f"The rule {result.id} {verb} this call."
    return f"{message} (It could not be evaluated: {result.error})" if result.error else message
