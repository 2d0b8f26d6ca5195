"""The RPCs of the agent socket."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import NoReturn

from admitd.admission.decision import Decision
from admitd.admission.resolve import identify, invalid, resolve
from admitd.contracts.errors import Denial
from admitd.contracts.reasons import Reason
from admitd.contracts.sizes import DEFAULT, KIB
from admitd.contracts.types import Caller, Request
from admitd.engine.engine import Engine
from admitd.engine.errors import BusyError
from admitd.engine.leases import TOO_MANY_WAITERS
from admitd.engine.time_slices import map_in_turns
from admitd.engine.tokens import Tokens
from admitd.server import wire
from admitd.server.merged_admits import MergedAdmits
from admitd.server.open_calls import OpenCalls
from admitd.server.service import Context
from admitd.server.statuses import NO_TOKEN, StatusError
from admitd.v1 import admission_pb2 as pb

_REPLY_MARGIN_SECONDS = 0.25
_KEPT_CALLER_BYTES = 4 * KIB


class AdmissionService:
    descriptor = pb.DESCRIPTOR.services_by_name["AdmissionService"]

    def __init__(self, engine: Engine, tokens: Tokens, max_waiters: int) -> None:
        self._engine, self._tokens = engine, tokens
        self._merged = MergedAdmits(engine.admitter)
        self._open = OpenCalls(max_waiters, engine.calls.leases)

    def close(self) -> None:
        self._merged.close()

    async def Resolve(self, request: pb.ResolveRequest, context: Context) -> pb.ResolveResponse:
        snapshot = self._engine.reloader.current()
        caller = self._caller(request.caller, context, in_session=False)
        provider = wire.format_of(request.format)
        tool = resolve(snapshot, caller, request.tool, request.version, bool(provider))
        export = None
        if provider:
            entry = await self._engine.catalogs.ask(snapshot, lambda c: c.entry(tool, provider))
            export = entry.export
        return pb.ResolveResponse(
            tool=wire.tool_message(tool, export), fence=wire.fence_message(snapshot.fence)
        )

    async def Admit(self, request: pb.AdmitRequest, context: Context) -> pb.AdmitResponse:
        [decision] = await self._engine.admitter.admit(
            [self._request(request, context)], context.deadline
        )
        response = pb.AdmitResponse()
        wire.fill_decision(response.decision, decision)
        return response

    def submit_Admit(
        self,
        request: pb.AdmitRequest,
        context: Context,
        reply: Callable[[pb.AdmitResponse | Exception], None],
    ) -> None:
        def answer(result: Decision | Exception) -> None:
            if isinstance(result, Exception):
                return reply(result)
            response = pb.AdmitResponse()
            try:
                wire.fill_decision(response.decision, result)
            except Exception as error:
                return reply(error)
            return reply(response)

        self._merged.submit(self._request(request, context), context.deadline, answer)

    async def AdmitBatch(
        self, request: pb.AdmitBatchRequest, context: Context
    ) -> pb.AdmitBatchResponse:
        if context.needs_token and not request.requests:
            self._with_token(pb.Caller(), context)
        if len(request.requests) > DEFAULT.batch_calls:
            raise invalid(f"A batch holds {DEFAULT.batch_calls} calls at most.")
        requests = await map_in_turns(lambda each: self._request(each, context), request.requests)
        del request  # a second copy of the arguments
        response = pb.AdmitBatchResponse()
        add = response.decisions.add
        for decision in await self._engine.admitter.admit(requests, context.deadline):
            wire.fill_decision(add(), decision)
        return response

    async def ListTools(
        self, request: pb.ListToolsRequest, context: Context
    ) -> pb.ListToolsResponse:
        from admitd.discovery.catalog import StalePage

        snapshot = self._engine.reloader.current()
        caller = self._caller(request.caller, context, in_session=False)
        query = wire.format_of(request.format), request.page_token, request.page_size
        try:
            page = await self._engine.catalogs.ask(
                snapshot, lambda c: c.page(caller, *query), caller
            )
        except StalePage as error:
            raise StatusError("ABORTED", str(error)) from None
        return pb.ListToolsResponse(
            tools=[wire.tool_message(entry.tool, entry.export) for entry in page.entries],
            omitted=[pb.OmittedTool(name=name, reason=why) for name, why in page.omitted],
            next_page_token=page.next_page_token,
            fence=wire.fence_message(snapshot.fence),
        )

    async def SearchTools(
        self, request: pb.SearchToolsRequest, context: Context
    ) -> pb.SearchToolsResponse:
        snapshot = self._engine.reloader.current()
        caller = self._caller(request.caller, context, in_session=False)
        query = request.query, request.limit, wire.format_of(request.format)
        found = await self._engine.catalogs.ask(
            snapshot, lambda c: c.search(caller, *query), caller, searches=True
        )
        matches = [
            pb.ToolMatch(
                tool=wire.tool_message(match.entry.tool, match.entry.export),
                score=match.score,
                match_type=match.match_type,
            )
            for match in found
        ]
        return pb.SearchToolsResponse(matches=matches, fence=wire.fence_message(snapshot.fence))

    async def WaitApproval(
        self, request: pb.WaitApprovalRequest, context: Context
    ) -> pb.WaitApprovalResponse:
        caller = self._caller(request.caller, context, in_session=False)
        bounds = [request.wait_ms / 1000] if request.HasField("wait_ms") else []
        if context.deadline is not None:
            remaining = context.deadline - time.monotonic()
            bounds.append(max(remaining - _REPLY_MARGIN_SECONDS, remaining / 2, 0))
        wanted = min(bounds, default=None)
        with self._open:
            seconds = wanted if self._open.has_room() else 0
            approval = await self._engine.approvals.wait(caller, request.approval_id, seconds)
        if seconds != wanted and approval.state == "pending":
            raise BusyError(TOO_MANY_WAITERS)
        message = wire.approval_message(approval)
        return pb.WaitApprovalResponse(state=message.state, approval=message)

    async def ConfirmApproval(
        self, request: pb.ConfirmApprovalRequest, context: Context
    ) -> pb.ConfirmApprovalResponse:
        approval = await self._engine.approvals.confirm(
            self._caller(request.caller, context),
            context.pin is not None,
            request.approval_id,
            request.approve,
            request.reason,
            request.standing_ms,
        )
        return pb.ConfirmApprovalResponse(approval=wire.approval_message(approval))

    async def Hold(
        self, request: pb.HoldRequest, context: Context
    ) -> AsyncIterator[pb.HoldResponse]:
        lease = self._engine.calls.hold(self._caller(request.caller, context), request.decision_id)
        try:
            with self._open:
                async with aclosing(lease):
                    async for waited_ms in lease:
                        yield pb.HoldResponse(waited_ms=waited_ms)
        except Denial as denial:
            raise StatusError("PERMISSION_DENIED", denial.message, denial.reason) from None

    async def Complete(self, request: pb.CompleteRequest, context: Context) -> pb.CompleteResponse:
        caller, decision_id = self._caller(request.caller, context), request.decision_id
        report = wire.report_of(request)
        del request  # a second copy of the output
        result, delay_ms = await self._engine.calls.complete(caller, decision_id, report)
        return pb.CompleteResponse(
            result=wire.result_message(result),
            retry=delay_ms is not None,
            retry_after_ms=delay_ms or 0,
        )

    async def RecordPrompt(
        self, request: pb.RecordPromptRequest, context: Context
    ) -> pb.RecordPromptResponse:
        caller = self._caller(request.caller, context)
        await self._engine.sessions.record_prompt(caller, context.pin is not None, request.text)
        return pb.RecordPromptResponse()

    async def CloseSession(
        self, request: pb.CloseSessionRequest, context: Context
    ) -> pb.CloseSessionResponse:
        await self._engine.sessions.close(
            self._caller(request.caller, context), context.pin is not None
        )
        return pb.CloseSessionResponse()

    async def WatchSnapshot(
        self, request: pb.WatchSnapshotRequest, context: Context
    ) -> AsyncIterator[pb.WatchSnapshotResponse]:
        caller = self._caller(request.caller, context, in_session=False)
        if (latest := self._engine.reloader.latest) is not None:
            latest.access.roles_of(caller)
        with self._open:
            async with aclosing(self._engine.reloader.watch()) as fences:
                async for fence in fences:
                    yield pb.WatchSnapshotResponse(fence=wire.fence_message(fence))

    def _caller(self, message: pb.Caller, context: Context, *, in_session: bool = True) -> Caller:
        """For every RPC but a decision, which takes these steps itself and logs a refusal."""
        reloader, caller = self._engine.reloader, self._with_token(message, context)
        if caller.token_problem:
            self._refuse(caller)
        caller = identify(caller, context.pin, in_session=in_session)
        if reloader.latest is not None:
            reloader.latest.access.check_verified(caller)
        return caller

    def _request(self, message: pb.AdmitRequest, context: Context) -> Request:
        return wire.request_of(message, context.pin, self._with_token(message.caller, context))

    def _with_token(self, message: pb.Caller, context: Context) -> Caller:
        if (token := message.token) or context.authorization:
            data, pin, header = message.SerializeToString(), context.pin, context.authorization
            sent = (data, pin, header) if len(data) + len(header) <= _KEPT_CALLER_BYTES else None
            if (caller := self._tokens.recent_caller(sent)) is None:
                message.token = ""  # so that callers with different tokens share a place in a cache
                caller = self._tokens.caller(wire.caller_of(message), pin, token, header, sent)
        else:
            caller = wire.caller_of(message)
        if context.needs_token and not caller.verified:
            self._refuse(caller)  # and decide nothing, or strangers could fill the audit log
        return caller

    def _refuse(self, caller: Caller) -> NoReturn:
        if self._engine.reloader.latest is None:
            self._engine.reloader.current()  # raises, since the token is not to blame
        problem = caller.token_problem or NO_TOKEN
        raise StatusError("UNAUTHENTICATED", problem, Reason.INVALID_REQUEST)
