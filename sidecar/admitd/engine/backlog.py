"""Bounds how many requests one session can put before the approvers.

Apart from `settle`, so that only a call that does ask pays for the count.
"""

from admitd.admission.plan import Plan
from admitd.admission.stored import Writes
from admitd.contracts.reasons import Outcome, Reason
from admitd.state.database import Transaction

_FULL = "Too many calls of this session wait for approval. Try again when some are decided."


async def bound_backlog(
    tx: Transaction, plans: list[Plan], writes: list[Writes | None], most: int
) -> None:
    """Deny each settled call that would queue a request too many, and drop its write."""
    pending: dict[str, int] = {}
    refused: set[str] = set()
    for position, planned in enumerate(plans):
        decision, action = planned.decision, planned.action
        if decision.outcome is not Outcome.APPROVAL_REQUIRED or action is None:
            continue
        if decision.approval_id not in ("", decision.id, *refused):
            continue  # it merges with a request that is pending
        session = action.session_key
        if session not in pending:
            pending[session] = await _count(tx, session)
        if pending[session] < most:
            pending[session] += not decision.dry_run
        else:
            refused.add(decision.id)
            decision.deny(Reason.LIMIT, _FULL)
            decision.approval_id, decision.host_approval, writes[position] = "", False, None


async def _count(tx: Transaction, session_key: str) -> int:
    sql = "SELECT count(*) FROM approvals WHERE session_key = ? AND state = 'pending'"
    return int((await tx.rows(sql, session_key))[0][0])
