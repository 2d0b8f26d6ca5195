"""A blocking client of the admin socket, for the command line and the console."""

import os
from collections.abc import Iterator
from typing import Self, TypeVar
from urllib.parse import quote

import grpc

from admitd.client.connection import CHANNEL_OPTIONS, unreachable
from admitd.client.errors import ClientError
from admitd.contracts.durations import format_time
from admitd.contracts.types import JsonObject
from admitd.v1 import admin_pb2 as pb
from admitd.v1.admin_pb2_grpc import AdminServiceStub
from admitd.v1.admission_pb2 import Approval, ApprovalState

_Q = TypeVar("_Q")
_R = TypeVar("_R")
_DEADLINE_SECONDS = 30


class Admin:
    def __init__(self, socket: str) -> None:
        self._socket = socket
        self._channel = grpc.insecure_channel(f"unix:{quote(os.fsencode(socket))}", CHANNEL_OPTIONS)
        self.stub = AdminServiceStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._channel.close()

    def call(self, method: "grpc.UnaryUnaryMultiCallable[_Q, _R]", request: _Q) -> _R:
        """Call one of `stub`'s methods. Raises ClientError."""
        try:
            return method(request, timeout=_DEADLINE_SECONDS)
        except grpc.RpcError as error:
            code, answered = error.code(), "admitd-reason" in dict(error.trailing_metadata() or ())  # type: ignore[arg-type]
            if code is grpc.StatusCode.UNIMPLEMENTED:
                raise ClientError(f"{self._socket} is not an admin socket", code.name) from None
            if code is grpc.StatusCode.UNAVAILABLE and not answered:
                raise unreachable(self._socket) from None
            raise ClientError(error.details() or code.name, code.name) from None

    def approvals(self, project: str = "", *, all_states: bool = False) -> Iterator[Approval]:
        request = pb.ListApprovalsRequest(project=project, all=all_states)
        while True:
            page = self.call(self.stub.ListApprovals, request)
            yield from page.approvals
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


def approval_fields(approval: Approval) -> JsonObject:
    """Return an approval as plain JSON. Arguments and facts stay the exact text that will run."""
    caller = approval.caller
    return {
        "id": approval.id,
        "state": ApprovalState.Name(approval.state).removeprefix("APPROVAL_STATE_").lower(),
        "project": caller.project,
        "subject": caller.subject,
        "pinned": approval.pinned,
        "session": caller.session,
        "on_behalf_of": caller.on_behalf_of,
        "cwd": caller.cwd,
        "tool": approval.tool,
        "version": approval.version,
        "effect": approval.effect,
        "risk": approval.risk,
        "definition_digest": approval.definition_digest,
        "arguments_json": approval.arguments_json,
        "masked": list(approval.masked),
        "facts_json": approval.facts_json,
        "message": approval.message,
        "rule_ids": list(approval.rule_ids),
        "created": format_time(approval.created_ms),
        "expires": format_time(approval.expires_ms),
        "decided": format_time(approval.decided_ms) if approval.decided_ms else "",
        "approver": approval.approver,
        "confirmed_by_host": approval.confirmed_by_host,
        "reason": approval.reason,
    }
