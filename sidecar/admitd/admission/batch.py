"""Settles plans one after another. The sidecar and every offline tool decide through this."""

from collections.abc import Iterable

from admitd.admission.plan import Plan, plan
from admitd.admission.settings import Settings
from admitd.admission.settle import settle
from admitd.admission.stored import State, Writes
from admitd.contracts.types import Request
from admitd.snapshot.snapshot import Snapshot

_DEFAULTS = Settings()


def settle_all(
    snapshot: Snapshot, plans: Iterable[Plan], state: State, now_ms: int, settings: Settings
) -> list[Writes | None]:
    """Return the writes of each plan. They are already applied to `state`."""
    changes = []
    for planned in plans:
        if writes := settle(snapshot, planned, state, now_ms, settings):
            state.apply(writes)
        changes.append(writes)
    return changes


def decide(
    snapshot: Snapshot,
    request: Request,
    state: State | None = None,
    now_ms: int = 0,
    decision_id: str = "offline",
) -> Plan:
    """Decide one call with no store. Pass the same `state` again to decide a sequence."""
    planned = plan(snapshot, request, decision_id)
    settle_all(snapshot, [planned], state or State(), now_ms, _DEFAULTS)
    return planned
