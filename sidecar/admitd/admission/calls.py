"""A ready call's life after admission: judged again, started, and completed."""

from contextlib import suppress

import orjson
from msgspec import Struct
from msgspec.structs import replace

from admitd.admission import memory, sessions
from admitd.admission.arguments import mask
from admitd.admission.plan import Action, Plan, plan
from admitd.admission.results import Report, Result, backoff_ms, make_result
from admitd.admission.rules import judge_ahead
from admitd.admission.settings import Settings
from admitd.admission.settle import settle
from admitd.admission.state import State, Writes
from admitd.admission.stored import Call
from admitd.contracts.errors import Denial, NotFoundError, TooLateError
from admitd.contracts.reasons import Outcome, Reason
from admitd.contracts.types import Caller, Request
from admitd.policy.errors import CannotTell
from admitd.policy.scope import Scope
from admitd.registry.registry import Tool
from admitd.snapshot.snapshot import Snapshot


class Attempt(Struct, gc=False):
    """The first half of a completion: all that needs no stored state."""

    call: Call
    result: Result
    learned: memory.Learned | None = None
    retry: Plan | None = None
    """The call planned again, if it may be run again."""
    retry_after_ms: int = 0


def completed() -> TooLateError:
    return TooLateError("that call was completed already")


def check_open(call: Call | None, caller: Caller) -> Call:
    if call and call.status == "done" and call.session_key == sessions.key_of(caller):
        raise completed()
    if call is None or not sessions.owns(caller, call.caller):
        raise NotFoundError("this session has no ready call with that decision id")
    return call


def plan_again(snapshot: Snapshot, call: Call, secret: bytes) -> Plan:
    if not call.arguments:
        raise NotFoundError("that call was admitted by another sidecar")
    texts = bytes(call.arguments).decode(), bytes(call.facts).decode()
    request = Request(call.caller, call.tool, call.version, *texts, dry_run=True, big_integers=True)
    planned = plan(snapshot, request, call.id, secret)
    if planned.action:
        planned.action.approval_key, planned.action.charges = "", ()
    return judge_ahead(planned)


def judge_again(
    snapshot: Snapshot, planned: Plan, call: Call, state: State, now_ms: int, settings: Settings
) -> Action:
    """Decide the call as a repeat of itself: nothing is spent, but a denial wins."""
    action, decision = planned.action, planned.decision
    if action and action.binding != call.binding:
        raise Denial(Reason.SNAPSHOT_CONFLICT, "The tool has changed. Call it again.")
    settle(snapshot, planned, state, now_ms, settings, earlier=call)
    if action is None or decision.outcome is not Outcome.READY:
        raise Denial(decision.reason or Reason.RULE, decision.message, rule_id=decision.rule_id)
    return action


def check_waiting(call: Call, now_ms: int) -> None:
    if call.status != "admitted":
        raise TooLateError("that call was held already")
    if now_ms >= call.expires_ms:
        raise NotFoundError("that call has timed out: admit it again")


def start(call: Call, lease_ms: int, now_ms: int) -> Writes:
    return Writes(replace(call, status="held", expires_ms=now_ms + lease_ms))


def queue(call: Call, lease_ms: int, now_ms: int, settings: Settings) -> Writes | None:
    """Give a call time to wait. Once only: one that lived for ever would get receipts for ever."""
    if call.queued:
        return None
    return Writes(replace(call, queued=True, expires_ms=now_ms + settings.max_wait_ms + lease_ms))


def refuse(call: Call, refusal: Exception) -> Writes:
    reason = refusal.reason if isinstance(refusal, Denial) else None
    fields = {"caller": call.caller, "reason": reason, "message": str(refusal)}
    return Writes(call.finished(), event={"kind": "hold_refused", "decision_id": call.id, **fields})


def _result_of(snapshot: Snapshot | None, tool: Tool | None, call: Call, report: Report) -> Result:
    if snapshot is None:  # so nobody can say what must be masked
        report = Report(error_type=report.error_type, metadata=report.metadata)
    if snapshot is None or tool is None:
        every = snapshot.rules.redactions if snapshot else ()
        return make_result(None, report, call.attempts + 1, every)
    redactions = snapshot.rules.for_tool(tool.outline).redactions
    return make_result(tool, report, call.attempts + 1, redactions)


def plan_attempt(
    snapshot: Snapshot | None, tool: Tool | None, call: Call, report: Report, secret: bytes
) -> Attempt:
    """`tool` is the definition that the call was admitted under, if that is still known."""
    attempt = Attempt(call, _result_of(snapshot, tool, call, report))
    if snapshot is None or tool is None:
        return attempt
    rules = snapshot.rules.for_tool(tool.outline)
    if (delay_ms := backoff_ms(tool, attempt.result)) is not None and call.arguments:
        attempt.retry, attempt.retry_after_ms = plan_again(snapshot, call, secret), delay_ms
    # Output that is not valid comes from a tool that ran, so what was remembered may be stale.
    if rules.remember and attempt.result.error_type in ("", "invalid_output"):
        scopes = _scopes(tool, call, report, attempt.result)
        attempt.learned = memory.learn(rules.remember, call.session_key, *scopes, secret)
    return attempt


def complete(
    snapshot: Snapshot | None, attempt: Attempt, state: State, now_ms: int, settings: Settings
) -> Writes:
    """The call in the writes is done, unless it is to be run again."""
    call, result = attempt.call, attempt.result
    writes = Writes(call.finished())
    if snapshot and attempt.retry and now_ms < call.expires_ms:
        with suppress(Denial):
            tool = judge_again(snapshot, attempt.retry, call, state, now_ms, settings).tool
            lease_ms = attempt.retry_after_ms + settings.lease_ms(tool.outline.timeout_seconds)
            writes.call = replace(call, attempts=result.attempts, expires_ms=now_ms + lease_ms)

    before = session = state.session(call.session_key)
    if not session.closed:
        if (learned := attempt.learned) and (learned.rows or learned.stale):
            session, writes.memory = memory.remember(learned, session, state, now_ms)
        history = session.history.plus(completed=() if result.error_type else (call.tool,))
        if session is not before or history != before.history:
            used = session.used(history, now_ms, settings.session_lifetime_ms)
            writes.session = call.session_key, used
    writes.event = {
        "kind": "completion",
        "decision_id": call.id,
        "caller": call.caller,
        "tool": call.tool,
        "error_type": result.error_type,
        "attempt": result.attempts,
        "retry": is_retried(writes),
        "original_bytes": result.original_bytes,
        "truncated": result.truncated,
        "redacted": result.redacted or None,
        "not_remembered": (attempt.learned and attempt.learned.problems) or None,
    }
    return writes


def is_retried(writes: Writes) -> bool:
    return writes.call is not None and writes.call.status != "done"


def _scopes(tool: Tool, call: Call, report: Report, result: Result) -> tuple[Scope, Scope]:
    """For `remember`: the call as it was, and with its sensitive arguments masked."""
    output = {}
    # What was masked must not be stored, and text that was cut could end in half a key.
    text = result.text if result.redacted else report.text
    whole_text = not (result.truncated if result.redacted else report.omitted_bytes)
    if not result.error_type and (report.output_json or whole_text):
        with suppress(CannotTell):
            output["output"] = memory.output_of(text, result.output_json or report.output_json)
    arguments = bytes(call.arguments) or b"{}"
    shown, masked = mask(arguments, tool.outline.sensitive)
    whole = Scope(tool.outline, call.caller, orjson.loads(arguments), {}).having(**output)
    if not masked:
        return whole, whole
    return whole, Scope(tool.outline, call.caller, orjson.loads(shown), {}).having(**output)
