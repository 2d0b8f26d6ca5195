"""Decides a batch: one snapshot, recorded before it is answered.

A batch is one transaction, unless it takes so long that other callers must get a turn in between.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from admitd.admission.batch import settle_all
from admitd.admission.decision import Decision
from admitd.admission.plan import Plan, plan
from admitd.admission.record import record_of
from admitd.admission.rules import judge_ahead
from admitd.admission.settings import Settings
from admitd.admission.state import Missing, State, Writes
from admitd.admission.stored import Approval
from admitd.contracts.reasons import Outcome, Reason
from admitd.contracts.sizes import DEFAULT
from admitd.contracts.types import Request
from admitd.engine.errors import ExhaustedError, UnavailableError
from admitd.engine.keys.sealing import Sealer
from admitd.engine.keys.signer import Signer
from admitd.engine.snapshots.reloader import Reloader
from admitd.engine.time_slices import for_one_turn, give_way, map_in_turns
from admitd.log import log
from admitd.snapshot.snapshot import Snapshot
from admitd.state.audit import chains
from admitd.state.database import StoreError, Transaction
from admitd.state.ids import new_ids
from admitd.state.store import Store, load, load_state, needs_of, save_writes

_FIXED_REPLY_BYTES = 2048
"""More than a decision's ids, names and digests can take."""
_TOO_LARGE = "the reply would not fit in a message: send smaller batches"


class Admitter:
    def __init__(
        self, reloader: Reloader, store: Store, settings: Settings, signer: Signer, sealer: Sealer
    ) -> None:
        self._reloader, self._store, self._settings = reloader, store, settings
        self._signer, self._sealer = signer, sealer
        self.store_problem = ""
        """Why decisions cannot be recorded, as of the last try."""
        self.on_approval: list[Callable[[Approval], None]] = []
        """Told of each new request once it is stored. A listener must not block or raise."""
        self.on_decided: list[Callable[[Sequence[Request], Sequence[Decision], float], None]] = []
        """Told of each batch and the seconds that it took, on the same terms."""

    async def admit(
        self, requests: Sequence[Request], deadline: float | None = None
    ) -> list[Decision]:
        """What is not decided by the deadline, in seconds of `time.monotonic`, spends nothing."""
        began = time.perf_counter()
        decisions = await self._decide_or_deny(requests, deadline)
        for listener in self.on_decided:
            listener(requests, decisions, time.perf_counter() - began)
        return decisions

    async def _decide_or_deny(
        self, requests: Sequence[Request], deadline: float | None
    ) -> list[Decision]:
        decisions: list[Decision] = []
        try:
            await self._decide(requests, decisions, deadline)
            return decisions
        except StoreError as error:
            self.note_store(str(error))
            if error.uncertain:
                raise  # as in a crash: no decision may say UNAVAILABLE against the log
            cause = "the audit log cannot be written"
        except (UnavailableError, ExhaustedError) as error:
            if isinstance(error, ExhaustedError) and not decisions:
                raise
            cause = str(error)
        return decisions + _unavailable(requests[len(decisions) :], cause)

    def note_store(self, problem: str) -> None:
        """Log when the store fails or recovers, and not for each call in between."""
        if problem != self.store_problem:
            self.store_problem = problem
            if problem:
                log.error("decisions cannot be recorded", cause=problem)
            else:
                log.info("decisions are recorded again")

    async def _decide(
        self, requests: Sequence[Request], decisions: list[Decision], deadline: float | None
    ) -> None:
        """Add to `decisions` as they are recorded, so that a later failure loses none."""
        snapshot, secret = self._reloader.current(), self._store.secret
        if not secret:
            raise StoreError("the store could not be opened yet")
        room = DEFAULT.message_bytes - _FIXED_REPLY_BYTES * len(requests)
        if len(requests) == 1 and not _is_large(requests[0]):
            _check_deadline(deadline)
            planned = plan(snapshot, requests[0], "", secret)
            await self._settle(snapshot, [planned], room, deadline)
            return decisions.append(planned.decision)
        parts = _parts(requests)
        if len(parts) > 1:  # each is planned twice, so that only one is ever held parsed
            size = 0
            for part in parts:
                size += _reply_bytes(await _plan(snapshot, part, secret, deadline))
                await give_way()
            if size > room:
                raise ExhaustedError(_TOO_LARGE)
        for part in parts:
            if decisions:
                await give_way()
            plans = await _plan(snapshot, part, secret, deadline)
            if _reply_bytes(plans) > room:
                raise ExhaustedError(_TOO_LARGE)
            if any(map(_is_large, part)):
                await asyncio.to_thread(list, map(judge_ahead, plans))
            while plans:
                count, room = await self._settle(snapshot, plans, room, deadline)
                decisions += [each.decision for each in plans[:count]]
                del plans[:count]
                if plans:
                    await give_way()

    async def _settle(
        self, snapshot: Snapshot, plans: list[Plan], room: int, deadline: float | None
    ) -> tuple[int, int]:
        """Finish and record the first plans. Return how many, and the room left in the reply."""
        store = self._store
        actions = [each.action for each in plans if each.action]
        async with store.step(lambda: needs_of(actions)) as tx:
            self._reloader.current()  # it may have expired or been revoked during the wait
            for each, decision_id in zip(plans, new_ids(tx.now_ms, len(plans)), strict=True):
                each.decision.id = decision_id
            state = await load_state(tx, actions)
            writes = await self._settle_some(tx, snapshot, plans, state)
            plans = plans[: len(writes)]
            if (room := room - self._finish_replies(plans)) < 0:
                raise ExhaustedError(_TOO_LARGE)

            _check_deadline(deadline)
            await chains.append(tx, store.chain, [record_of(each, store.secret) for each in plans])
            changes = [each for each in writes if each]
            for change in changes:
                if change.call and change.call.sensitive:
                    change.call = self._sealer.seal(change.call)
                if change.session:
                    tx.durable = True  # a lost label would open what a rule had shut
            await save_writes(tx, changes)
            # A repeat must not be answered before what it repeats has reached the disk.
            tx.durable = tx.durable or bool(state.calls and any(p.decision.repeat for p in plans))

        self.note_store("")
        for listener in self.on_approval:
            for change in changes:
                if change.approval and change.approval.state == "pending":
                    listener(change.approval)
        return len(plans), room

    async def _settle_some(
        self, tx: Transaction, snapshot: Snapshot, plans: list[Plan], state: State
    ) -> list[Writes | None]:
        """Settle the first plans, for one time slice."""
        writes: list[Writes | None] = []
        left = for_one_turn(plans)
        due: Iterable[Plan] = left
        while True:
            try:
                for each in settle_all(snapshot, due, state, tx.now_ms, self._settings):
                    writes.append(each)
                return writes
            except Missing as missing:
                await load(tx, state, missing)
                due = chain([plans[len(writes)]], left)

    def _finish_replies(self, plans: list[Plan]) -> int:
        """Sign the receipts, and return the bytes that the replies take beyond their fixed part."""
        size = 0
        for each in plans:
            request, decision = each.request, each.decision
            runnable = decision.outcome is Outcome.READY and not request.dry_run
            if request.want_receipt and runnable and each.action:
                lifetime_ms = self._settings.receipt_lifetime_ms
                decision.receipt = self._signer.receipt(each, each.action, lifetime_ms)
            # The message repeats the violations, and a character takes four bytes at most.
            size += len(decision.arguments) + len(decision.receipt)
            size += 8 * len(decision.message)
            if decision.causes or decision.grant_offers:
                keys = (
                    key for offer in decision.grant_offers for key in (offer.entry, *offer.keys)
                )
                size += sum(32 + len(text.encode()) for text in (*decision.causes, *keys))
            if decision.repairs:
                size += sum(32 + len(mend.pointer.encode()) for mend in decision.repairs)
        return size


def _parts(requests: Sequence[Request]) -> list[Sequence[Request]]:
    """Cut a batch by the size of its JSON, which takes ten times as much once it is parsed."""
    parts: list[Sequence[Request]] = []
    start = size = 0
    for index, each in enumerate(requests):
        own = len(each.arguments) + len(each.facts)
        if (size := size + own) > DEFAULT.argument_bytes and index > start:
            parts.append(requests[start:index])
            start, size = index, own
    return [*parts, requests[start:]]


async def _plan(
    snapshot: Snapshot, requests: Sequence[Request], secret: bytes, deadline: float | None
) -> list[Plan]:
    _check_deadline(deadline)
    if any(map(_is_large, requests)):
        return await asyncio.to_thread(lambda: [plan(snapshot, r, "", secret) for r in requests])
    return await map_in_turns(lambda each: plan(snapshot, each, "", secret), requests)


def _is_large(request: Request) -> bool:
    return len(request.arguments) + len(request.facts) > DEFAULT.thread_chars


def _reply_bytes(plans: list[Plan]) -> int:
    return sum([len(each.decision.arguments) for each in plans])


def _check_deadline(deadline: float | None) -> None:
    if deadline is not None and time.monotonic() >= deadline:
        raise UnavailableError("its deadline has passed")


def _unavailable(requests: Sequence[Request], cause: str) -> list[Decision]:
    message = f"No call can be decided: {cause}."
    return [
        Decision(dry_run=request.dry_run, reason=Reason.UNAVAILABLE, message=message)
        for request in requests
    ]
