"""Decides a batch: one snapshot, one transaction, recorded before it is answered."""

import time
from collections.abc import Callable, Sequence

from admitd.admission.batch import settle_all
from admitd.admission.decision import Decision
from admitd.admission.plan import Plan, plan
from admitd.admission.record import record_of
from admitd.admission.settings import Settings
from admitd.admission.stored import Approval, Writes
from admitd.contracts.limits import DEFAULT
from admitd.contracts.reasons import Outcome, Reason
from admitd.contracts.types import Request
from admitd.engine.backlog import bound_backlog
from admitd.engine.errors import ExhaustedError, UnavailableError
from admitd.engine.keeper import Keeper
from admitd.engine.log import log
from admitd.engine.sealing import Sealer
from admitd.engine.signer import Signer
from admitd.state import audit
from admitd.state.database import StoreError
from admitd.state.ids import new_ids
from admitd.state.store import Store, load_state, lock_keys, save_writes

_FIXED_REPLY_BYTES = 2048
"""More than a decision's ids, names and digests can take."""


class Admitter:
    def __init__(
        self, keeper: Keeper, store: Store, settings: Settings, signer: Signer, sealer: Sealer
    ) -> None:
        self._keeper, self._store, self._settings = keeper, store, settings
        self._signer, self._sealer = signer, sealer
        self.store_problem = ""
        """Why decisions cannot be recorded, as of the last try."""
        self.on_approval: list[Callable[[Approval], None]] = []
        """Told of each new request once it is stored. A listener must not block or raise."""
        self.on_decided: list[Callable[[Sequence[Request], Sequence[Decision], float], None]] = []
        """Told of each batch and the seconds that it took, on the same terms."""

    async def admit(self, requests: Sequence[Request]) -> list[Decision]:
        began = time.perf_counter()
        decisions = await self._decide_or_deny(requests)
        for listener in self.on_decided:
            listener(requests, decisions, time.perf_counter() - began)
        return decisions

    async def _decide_or_deny(self, requests: Sequence[Request]) -> list[Decision]:
        try:
            return await self._decide(requests)
        except UnavailableError as error:
            return _unavailable(requests, f"No call can be decided: {error}.")
        except StoreError as error:
            self.note_store(str(error))
            return _unavailable(
                requests, "No call can be decided: the audit log cannot be written."
            )

    def note_store(self, problem: str) -> None:
        """Log when the store fails or recovers, and not for each call in between."""
        if problem != self.store_problem:
            self.store_problem = problem
            if problem:
                log.error("decisions cannot be recorded", cause=problem)
            else:
                log.info("decisions are recorded again")

    async def _decide(self, requests: Sequence[Request]) -> list[Decision]:
        store = self._store
        async with store.transaction() as tx:
            snapshot = self._keeper.current()
            plans = [
                plan(snapshot, request, decision_id, store.secret)
                for request, decision_id in zip(
                    requests, new_ids(tx.now_ms, len(requests)), strict=True
                )
            ]
            actions = [each.action for each in plans if each.action]
            await tx.lock(lock_keys(actions))
            state = await load_state(tx, actions)
            writes = settle_all(snapshot, plans, state, tx.now_ms, self._settings)
            await bound_backlog(tx, plans, writes, self._settings.max_pending)
            self._finish_replies(plans)

            records = [record_of(each, store.secret) for each in plans]
            first = await audit.append(tx, store.chain, records)
            changes = self._link_calls(plans, writes, first)
            await save_writes(tx, changes)
            # A repeat must not be answered before what it repeats has reached the disk.
            tx.durable = tx.durable or bool(state.calls and any(p.decision.repeat for p in plans))

        self.note_store("")
        for listener in self.on_approval:
            for change in changes:
                if change.approval and change.approval.state == "pending":
                    listener(change.approval)
        return [each.decision for each in plans]

    def _finish_replies(self, plans: list[Plan]) -> None:
        """Sign the receipts, and refuse a reply that would not fit, while nothing is spent yet."""
        size = 0
        for each in plans:
            request, decision = each.request, each.decision
            runnable = decision.outcome is Outcome.READY and not request.dry_run
            if request.want_receipt and runnable and each.action:
                lifetime_ms = self._settings.receipt_lifetime_ms
                decision.receipt = self._signer.receipt(each, each.action, lifetime_ms)
            # The message repeats the violations, and a character takes four bytes at most.
            size += _FIXED_REPLY_BYTES + len(decision.arguments) + len(decision.receipt)
            size += 8 * len(decision.message)
            if decision.repairs:
                size += sum(32 + len(mend.pointer.encode()) for mend in decision.repairs)
        if size > DEFAULT.message_bytes:
            raise ExhaustedError("the reply would not fit in a message: send smaller batches")

    def _link_calls(self, plans: list[Plan], writes: list[Writes | None], seq: int) -> list[Writes]:
        """Give each ready call what Hold needs to judge it again."""
        changes = []
        for position, (each, change) in enumerate(zip(plans, writes, strict=True), seq):
            if change is None:
                continue
            changes.append(change)
            if call := change.call:
                call.record = (self._store.chain, position)
                if each.action and each.action.masked:
                    call.sealed = self._sealer.seal(call.id, each.decision.arguments)
        return changes


def _unavailable(requests: Sequence[Request], message: str) -> list[Decision]:
    return [
        Decision(dry_run=request.dry_run, reason=Reason.UNAVAILABLE, message=message)
        for request in requests
    ]
