"""Runs the steps of a ready call in transactions, and keeps its lease in step with them."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TypeVar

from admitd.admission import calls, sessions
from admitd.admission.claims import Claim, claim_of
from admitd.admission.plan import Action, Plan
from admitd.admission.results import Report, Result
from admitd.admission.settings import Settings
from admitd.admission.state import State, Writes
from admitd.admission.stored import Call
from admitd.contracts.errors import Denial, NotFoundError, TooLateError
from admitd.contracts.sizes import DEFAULT, MIB
from admitd.contracts.types import Caller
from admitd.engine.errors import AbortedError, ExhaustedError, UnavailableError
from admitd.engine.fleet_leases import FleetClaim, FleetLeases
from admitd.engine.keys.sealing import Sealer
from admitd.engine.leases import Leases, Ticket
from admitd.engine.snapshots.reloader import Reloader
from admitd.engine.snapshots.retired_tools import RetiredTools
from admitd.snapshot.snapshot import Snapshot
from admitd.state import fleet_locks, tables
from admitd.state.database import Needs, StoreError, Transaction
from admitd.state.ids import is_id
from admitd.state.store import Store, load_state, run_step

_T = TypeVar("_T")


class Calls:
    """Every `caller` here has been through `identify`."""

    def __init__(
        self, reloader: Reloader, store: Store, settings: Settings, sealer: Sealer
    ) -> None:
        self._reloader, self._store, self._settings = reloader, store, settings
        self._sealer, self._retired = sealer, RetiredTools(reloader)
        self.leases = Leases()
        self.fleet_leases = FleetLeases(store, self.leases)
        self._fleet_claims: dict[Ticket, FleetClaim] = {}
        self._large_turn = asyncio.Lock()
        reloader.on_change.append(self.leases.stir_waiters)

    async def hold(self, caller: Caller, decision_id: str) -> AsyncGenerator[int]:
        """Yield the wait in milliseconds once the call may start. End when its lease does."""
        began = time.monotonic()
        ticket = Ticket(decision_id, sessions.key_of(caller))
        try:
            try:
                while not await self._try_to_start(caller, ticket):
                    await _stirred(ticket)
            except (Denial, ExhaustedError, AbortedError) as refusal:
                await self._record_refusal(caller, ticket, refusal)
                raise
            yield int((time.monotonic() - began) * 1000)
            while not ticket.ended:
                await _stirred(ticket)
            if ticket.failure:
                raise ticket.failure
        finally:
            self.leases.end(ticket)
            self._fleet_claims.pop(ticket, None)

    async def complete(
        self, caller: Caller, decision_id: str, report: Report
    ) -> tuple[Result, int | None]:
        """Return the result, and the wait before another attempt if there is to be one."""

        def plan(snapshot: Snapshot | None, call: Call) -> calls.Attempt:
            tool = self._retired.tool_of(call)
            return calls.plan_attempt(snapshot, tool, call, report, self._store.secret)

        is_large = len(report.text) + len(report.output_json) + len(report.error_message) > MIB
        async with self._planned(caller, decision_id, plan, is_large) as (tx, call, attempt):
            # Not `current`: a tool that has run is completed even under an expired snapshot.
            snapshot, attempt.call = self._reloader.latest, call
            if attempt.retry and not self._may_retry(call):
                attempt.retry = None
            writes = await run_step(
                tx,
                lambda state: calls.complete(snapshot, attempt, state, tx.now_ms, self._settings),
                await _state_for(tx, attempt.retry),
            )
            await self._save(tx, writes)
        retried = calls.is_retried(writes)
        if ticket := self.leases.find(call.id):
            if retried and writes.call:
                self._time(ticket, writes.call.expires_ms - tx.now_ms)
            else:
                self.leases.end(ticket, None if ticket.granted else calls.completed())
        return attempt.result, attempt.retry_after_ms if retried else None

    async def _try_to_start(self, caller: Caller, ticket: Ticket) -> bool:
        """Judge the call as things stand now, queue it if it is new, and start it if it is due."""
        settings, began = self._settings, time.monotonic()
        fleet_claim = self._fleet_claims.get(ticket) if ticket.granted else None
        guards = fleet_locks.guards(fleet_claim.locks) if fleet_claim else ()

        def plan(snapshot: Snapshot | None, call: Call) -> tuple[Plan, Claim]:
            snapshot = snapshot or self._reloader.current()
            planned = calls.plan_again(snapshot, call, self._store.secret)
            if ticket.claim or not planned.action:
                return planned, ticket.claim
            project = call.caller.project
            tenant = project if snapshot.access.is_tenant(project) else ""
            return planned, claim_of(planned.action, call.caller.cwd, settings.capacity, tenant)

        step = self._planned(caller, ticket.id, plan, guards=guards)
        async with self.leases.pace(ticket), step as (tx, call, (planned, claim)):
            calls.check_waiting(call, tx.now_ms)
            snapshot = self._reloader.current()
            action = await run_step(
                tx,
                lambda state: calls.judge_again(
                    snapshot, planned, call, state, tx.now_ms, settings
                ),
                await _state_for(tx, planned),
            )
            if not ticket.claim:
                self._enter(ticket, snapshot, action, claim, await _ancestors(tx, call))
            if ticket.failure:
                raise ticket.failure
            lease_ms = settings.lease_ms(action.tool.outline.timeout_seconds)
            if fleet_claim:
                started = await self.fleet_leases.take(tx, fleet_claim, began)
            else:  # a call with locks across the fleet needs a transaction that guards them
                started = ticket.granted and ticket not in self._fleet_claims
            if started:
                self._time(ticket, lease_ms)
                await self._save(tx, calls.start(call, lease_ms, tx.now_ms))
            elif writes := calls.queue(call, lease_ms, tx.now_ms, settings):
                await self._save(tx, writes)
        if ticket.failure:
            raise ticket.failure
        return started

    def _enter(
        self,
        ticket: Ticket,
        snapshot: Snapshot,
        action: Action,
        claim: Claim,
        ancestors: list[Call],
    ) -> None:
        in_fleet = self.fleet_leases.applies(snapshot)
        running = [each.id for each in ancestors if each.status == "held"]
        ticket.nested_in_fleet = in_fleet and bool(running)
        self.leases.enter(ticket, claim, [each.id for each in ancestors])
        too_long = ExhaustedError("the call waited too long for its turn")
        self.leases.end_after(ticket, self._settings.max_wait_ms, too_long)
        is_fleet = action.tool.outline.lock_scope == "fleet"
        if in_fleet and (fleet_claim := self.fleet_leases.claim(ticket, is_fleet, running)):
            self._fleet_claims[ticket] = fleet_claim

    async def _record_refusal(self, caller: Caller, ticket: Ticket, refusal: Exception) -> None:
        self.leases.end(ticket)
        with suppress(StoreError, NotFoundError, TooLateError):  # the refusal stands all the same
            async with self.leases.pace(ticket), self._step(caller, ticket.id) as tx:
                await self._save(tx, calls.refuse(await self._open(tx, caller, ticket.id), refusal))

    def _may_retry(self, call: Call) -> bool:
        try:
            self._reloader.current()
        except UnavailableError:
            return False
        return call.status != "held" or self.leases.find(call.id) is not None

    @asynccontextmanager
    async def _planned(
        self,
        caller: Caller,
        decision_id: str,
        plan: Callable[[Snapshot | None, Call], _T],
        is_large: bool = False,
        guards: Collection[str] = (),
    ) -> AsyncIterator[tuple[Transaction, Call, _T]]:
        """Open a step on a call. A large one is planned before it, in a thread and on its own."""
        if not is_large:
            async with self._step(caller, decision_id, guards) as tx:
                call = await self._open(tx, caller, decision_id)
                if len(call.arguments) + len(call.facts) <= DEFAULT.thread_chars:
                    yield tx, call, plan(self._reloader.latest, call)
                    return
            del call  # thousands may wait for their turn
        async with self._large_turn:
            while True:
                async with self._step(caller, decision_id) as tx:
                    before = await self._open(tx, caller, decision_id)
                snapshot = self._reloader.latest
                planned = await asyncio.to_thread(plan, snapshot, before)
                async with self._step(caller, decision_id, guards) as tx:
                    call = await self._open(tx, caller, decision_id)
                    if call.attempts == before.attempts and snapshot is self._reloader.latest:
                        yield tx, call, planned
                        return

    def _step(
        self, caller: Caller, decision_id: str, guards: Collection[str] = ()
    ) -> AbstractAsyncContextManager[Transaction]:
        def needs() -> Needs:
            session = [sessions.key_of(caller)]
            return Needs([*session, *guards], session, [decision_id] if is_id(decision_id) else [])

        return self._store.step(needs)

    async def _open(self, tx: Transaction, caller: Caller, decision_id: str) -> Call:
        return self._sealer.open(calls.check_open(await tables.call(tx, decision_id), caller))

    async def _save(self, tx: Transaction, writes: Writes) -> None:
        writes.call = writes.call and self._sealer.seal(writes.call)
        await self._store.apply(tx, [writes])

    def _time(self, ticket: Ticket, lease_ms: int) -> None:
        self.leases.end_after(ticket, lease_ms, AbortedError("the call ran past its timeout"))


async def _state_for(tx: Transaction, planned: Plan | None) -> State:
    return await load_state(tx, [planned.action] if planned and planned.action else [])


async def _stirred(ticket: Ticket) -> None:
    await ticket.stirred.wait()
    ticket.stirred.clear()
    if ticket.failure:
        raise ticket.failure


async def _ancestors(tx: Transaction, call: Call) -> list[Call]:
    """A decision's id cannot be guessed, so knowing it shows that the call is nested under it."""
    found: list[Call] = []
    while call.parent_id and (parent := await tables.call(tx, call.parent_id)):
        if len(found) == DEFAULT.nesting:
            raise ExhaustedError(f"calls are nested more than {DEFAULT.nesting} deep")
        found.append(parent)
        call = parent
    return found
