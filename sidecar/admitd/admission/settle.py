"""The second half of a decision: suspensions, rules, limits and approval, in that order."""

from msgspec import Struct
from msgspec.structs import replace

from admitd.admission.decision import Decision, RuleResult
from admitd.admission.plan import Action, Charge, Plan
from admitd.admission.settings import Settings
from admitd.admission.stored import (
    EXACT,
    Approval,
    Budget,
    Call,
    History,
    Session,
    Spend,
    State,
    Writes,
)
from admitd.contracts.reasons import Outcome, Reason
from admitd.policy.access import needs_approval_by_default
from admitd.policy.errors import CannotTell
from admitd.policy.rules import CompiledRule, Scope
from admitd.snapshot.snapshot import Snapshot

_NEW_SESSION = Session()


class _Ask(Struct, gc=False):
    """One cause for needing approval."""

    asker: str
    message: str
    reason: Reason | None = None
    rule_id: str = ""


class _Stop(Exception):
    def __init__(self, reason: Reason, message: str, rule_id: str = "") -> None:
        self.denial = (reason, message, rule_id)


def settle(
    snapshot: Snapshot, plan: Plan, state: State, now_ms: int, settings: Settings
) -> Writes | None:
    """Finish `plan.decision`, and return what it changes."""
    if plan.action is None:
        return None
    try:
        writes = _steps(snapshot, plan, plan.action, state, now_ms, settings)
    except _Stop as stop:
        plan.decision.deny(*stop.denial)
        return None
    return None if plan.request.dry_run else writes


def _steps(
    snapshot: Snapshot, plan: Plan, action: Action, state: State, now_ms: int, settings: Settings
) -> Writes | None:
    decision, project = plan.decision, snapshot.access.projects[plan.caller.project]
    earlier = _earlier_call(action, state, now_ms)
    _check_suspensions(action, state)
    session = state.sessions.get(action.session_key, _NEW_SESSION)
    if session.closed:
        raise _Stop(Reason.SESSION_CLOSED, "This session is closed.")

    plan.history = earlier.history if earlier else _history(session, action, state)
    asks = _apply_rules(plan, action, deny_unmatched=project.unmatched == "deny")
    if earlier is None and action.charges:
        asks += _apply_limits(decision, action, state, now_ms)
    if asks and project.unattended:
        message = f"{asks[0].message} Nobody can approve calls in this project."
        raise _Stop(Reason.NO_APPROVER, message, asks[0].rule_id)

    if earlier is not None:
        # It was paid for and approved the first time.
        decision.repeat = True
        decision.id = decision.id if decision.dry_run else earlier.id
        _make_ready(snapshot, decision, action, earlier, settings)
        return None

    approval = _standing_approval(snapshot, plan, action, asks, state, now_ms) if asks else None
    if asks and (approval is None or approval.state != "approved"):
        decision.host_approval = project.host_approval
        return _require_approval(plan, action, asks, approval, now_ms, settings)

    call = _new_call(plan, action, approval, now_ms, settings)
    _make_ready(snapshot, decision, action, call, settings)
    return Writes(
        call,
        _remember(session, plan.history, action, now_ms, settings),
        replace(approval, state="used") if approval else None,
        _spends(action.charges, now_ms) if action.charges else (),
    )


def _earlier_call(action: Action, state: State, now_ms: int) -> Call | None:
    call = state.calls.get(action.call_key)
    if call is None or now_ms >= call.expires_ms:
        return None
    if call.binding != action.binding:
        raise _Stop(Reason.INVALID_REQUEST, "This call_id belongs to another action.")
    return call


def _check_suspensions(action: Action, state: State) -> None:
    for key in action.suspension_keys if state.suspensions else ():
        if suspension := state.suspensions.get(key):
            what = "tool" if suspension.tool else "session" if suspension.session else "caller"
            raise _Stop(Reason.SUSPENDED, f"This {what} is suspended. Do not try again for now.")


def _history(session: Session, action: Action, state: State) -> History:
    parent = state.sessions.get(action.parent_key)
    return session.history.plus(parent.history.labels) if parent else session.history


def _apply_rules(plan: Plan, action: Action, deny_unmatched: bool) -> list[_Ask]:
    """Deny beats ask beats allow, whatever the order of the rules."""
    definition, matched = action.tool.definition, []
    if rules := action.rules.rules:
        labels, completed = plan.history.labels, plan.history.completed
        scope = Scope(
            definition, plan.caller, action.arguments, action.facts, action.role, labels, completed
        )
        results = plan.decision.rules = tuple([_evaluate(rule, scope) for rule in rules])
        matched = [
            (rule, result)
            for rule, result in zip(rules, results, strict=True)
            if result.matched and not result.shadow
        ]

    if not matched:
        if deny_unmatched:
            raise _Stop(Reason.UNMATCHED, f"No rule permits this call of {definition.name}.")
        if needs_approval_by_default(plan.caller.subject, definition):
            return [_Ask("default", f"An agent needs approval to call {definition.name}.")]
        return []
    for rule, result in matched:
        if result.then == "deny":
            raise _Stop(Reason.RULE, _explain(rule, result, "denies"), result.id)
    plan.decision.rule_id = matched[0][1].id
    return [
        _Ask(rule.digest, _explain(rule, result, "asks for approval of"), Reason.RULE, result.id)
        for rule, result in matched
        if result.then == "ask"
    ]


def _evaluate(compiled: CompiledRule, scope: Scope) -> RuleResult:
    rule = compiled.rule
    try:
        return RuleResult(rule.id, rule.then, compiled.evaluate(scope), "", rule.shadow)
    except CannotTell as error:
        return RuleResult(rule.id, rule.then, rule.then != "allow", str(error), rule.shadow)


def _explain(compiled: CompiledRule, result: RuleResult, verb: str) -> str:
    message = compiled.rule.message or f"The rule {result.id} {verb} this call."
    return f"{message} (It could not be evaluated: {result.error})" if result.error else message


def _apply_limits(decision: Decision, action: Action, state: State, now_ms: int) -> list[_Ask]:
    asks, refusals = [], []
    for charge in action.charges:
        limit, window_ms = charge.limit.limit, charge.limit.window_ms
        if charge.error:
            message = f"The limit {limit.id} cannot count this call: {charge.error}"
            raise _Stop(Reason.LIMIT, message, limit.id)
        budget = state.budgets.get(charge.key) or Budget()
        budget.forget_until(now_ms - window_ms)
        excess = EXACT.subtract(EXACT.add(budget.spent, charge.amount), charge.limit.max)
        if excess <= 0:
            continue
        message = limit.message or f"This call would pass the limit {limit.id}."
        if limit.then == "ask":
            asks.append(_Ask(f"limit:{limit.id}", message, Reason.LIMIT, limit.id))
        elif (freeing_ms := budget.time_that_frees(excess)) is None:
            raise _Stop(Reason.LIMIT, f"{message} Waiting will not help.", limit.id)
        else:
            refusals.append((freeing_ms + window_ms - now_ms, message, limit.id))
    if refusals:
        decision.retry_after_ms, message, limit_id = max(refusals)
        seconds = -(-decision.retry_after_ms // 1000)
        raise _Stop(Reason.LIMIT, f"{message} Try again in {seconds} s.", limit_id)
    return asks


def _standing_approval(
    snapshot: Snapshot, plan: Plan, action: Action, asks: list[_Ask], state: State, now_ms: int
) -> Approval | None:
    """Find the granted, or else the pending, approval that answers all of `asks`."""
    askers = {ask.asker for ask in asks}
    standing = [
        approval
        for approval in state.approvals.get(action.approval_key, {}).values()
        if now_ms < approval.expires_ms
    ]
    for approval in standing:
        if approval.state == "rejected":
            plan.decision.approval_id = approval.id
            why = f": {approval.reason}" if approval.reason else "."
            raise _Stop(Reason.APPROVAL_REJECTED, f"The approver rejected this call{why}")
    covering = [approval for approval in standing if askers.issubset(approval.askers)]
    for approval in covering:
        if approval.state == "approved" and _still_entitled(snapshot, approval):
            return approval
    return next((approval for approval in covering if approval.state == "pending"), None)


def _still_entitled(snapshot: Snapshot, approval: Approval) -> bool:
    """An approval lapses with its approver's right to give it."""
    project = approval.caller.project
    if approval.confirmed_by_host:
        return snapshot.access.projects[project].host_approval
    return snapshot.access.is_approver(project, approval.approver, approval.tool)


def _require_approval(
    plan: Plan,
    action: Action,
    asks: list[_Ask],
    pending: Approval | None,
    now_ms: int,
    settings: Settings,
) -> Writes | None:
    decision, definition = plan.decision, action.tool.outline
    decision.outcome = Outcome.APPROVAL_REQUIRED
    decision.reason, decision.rule_id = asks[0].reason, asks[0].rule_id
    decision.message = " ".join(ask.message for ask in asks)
    if pending or decision.dry_run:
        decision.approval_id = pending.id if pending else ""
        return None
    decision.approval_id = decision.id
    approval = Approval(
        id=decision.id,
        key=action.approval_key,
        session_key=action.session_key,
        askers=tuple(ask.asker for ask in asks),
        state="pending",
        created_ms=now_ms,
        expires_ms=now_ms + settings.pending_lifetime_ms,
        granted_lifetime_ms=settings.granted_lifetime_ms,
        caller=plan.caller,
        pinned=plan.request.pin is not None,
        tool=definition.name,
        version=definition.version,
        definition_digest=action.tool.digest,
        effect=definition.effect,
        risk=definition.risk,
        arguments=action.shown.decode(),
        masked=action.masked,
        facts=plan.facts.decode() or "{}",
        message=decision.message,
        rule_ids=tuple(ask.rule_id for ask in asks if ask.rule_id),
    )
    return Writes(approval=approval)


def _new_call(
    plan: Plan, action: Action, approval: Approval | None, now_ms: int, settings: Settings
) -> Call:
    expires_ms = now_ms + action.tool.outline.timeout_seconds * 1000 + settings.lease_grace_ms
    call = Call(
        plan.decision.id,
        action.call_key,
        action.session_key,
        action.binding,
        expires_ms,
        plan.history,
        parent_id=plan.request.parent_decision_id,
    )
    if approval:
        call.approval_id, call.approver = approval.id, approval.approver
        call.confirmed_by_host = approval.confirmed_by_host
    return call


def _make_ready(
    snapshot: Snapshot, decision: Decision, action: Action, call: Call, settings: Settings
) -> None:
    definition = action.tool.outline
    decision.outcome = Outcome.READY
    decision.approval_id, decision.approver = call.approval_id, call.approver
    decision.confirmed_by_host = call.confirmed_by_host
    decision.timeout_seconds = definition.timeout_seconds
    decision.retry_safe = definition.retry_safe
    decision.hold_required = (
        not definition.concurrency_safe
        or bool(definition.lock)
        or definition.effect in settings.capacity
        or snapshot.has_exclusive_tool(action.role)
    )


def _remember(
    session: Session, history: History, action: Action, now_ms: int, settings: Settings
) -> tuple[str, Session] | None:
    """Add the tool's labels. A session without a past needs no row, and a fresh row no write."""
    if labels := action.tool.outline.labels:
        history = history.plus(labels)
    due = session is not _NEW_SESSION and session.expires_ms < now_ms + settings.session_lifetime_ms
    if history == session.history and not due:
        return None
    return action.session_key, session.used(history, now_ms, settings.session_lifetime_ms)


def _spends(charges: tuple[Charge, ...], now_ms: int) -> tuple[Spend, ...]:
    return tuple(
        Spend(charge.key, charge.amount, now_ms, now_ms + charge.limit.window_ms)
        for charge in charges
        if charge.amount
    )
