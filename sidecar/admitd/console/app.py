"""The page's files and its requests. These are the page's own, and no API for others."""

import time
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from admitd.client.admin import Admin, approval_fields
from admitd.client.errors import ClientError
from admitd.console.guard import Guard
from admitd.console.inventory import Inventory
from admitd.console.values import lay_out
from admitd.console.watcher import Watcher
from admitd.contracts.display import visible
from admitd.contracts.errors import AdmitdError
from admitd.v1 import admin_pb2 as pb
from admitd.v1.admission_pb2 import Approval

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_STATUSES = {"NOT_FOUND": 404, "PERMISSION_DENIED": 403, "FAILED_PRECONDITION": 409}


class _Query(Struct):
    span: Literal["10m", "1h", "24h"] = "10m"
    outcome: Literal["", "ready", "approval_required", "denied"] = ""
    q: str = ""
    offset: Annotated[int, Meta(ge=0)] = 0


class _Answer(Struct, forbid_unknown_fields=True):
    approve: bool
    reason: str = ""
    actor: str = ""


def make_app(admin: Admin, watcher: Watcher, actor: str, project: str, token: str) -> ASGIApp:
    """With an `actor`, the page decides as nobody else."""
    inventory = Inventory(admin, project)
    page = {
        f"/{file.name}".removesuffix("index.html"): (file.read_bytes(), media_type)
        for file in (files("admitd.console") / "page").iterdir()
        if (media_type := _TYPES.get(PurePath(file.name).suffix))
    }

    async def file(request: Request) -> Response:
        content, media_type = page[request.scope["path"]]
        return Response(content, media_type=media_type)

    def state(request: Request) -> Response:
        counts = watcher.activity.counts(_query(request).span, time.time())
        return _reply(watcher.state() | {"actor": actor, "project": project, "counts": counts})

    def decisions(request: Request) -> Response:
        query = _query(request)
        return _reply(watcher.activity.decisions(query.outcome, query.q))

    def tools(request: Request) -> Response:
        query = _query(request)
        found = admin.call(admin.stub.ListSuspensions, pb.ListSuspensionsRequest()).suspensions
        suspensions = [
            {name: getattr(each.target, name) for name in pb.Target.DESCRIPTOR.fields_by_name}
            | {"actor": each.actor, "reason": each.reason}
            for each in found
            if not project or each.target.project in ("", project)
        ]
        return _reply(inventory.page(query.q, query.offset) | {"suspensions": suspensions})

    def show(request: Request) -> Response:
        asked = pb.GetApprovalRequest(approval_id=request.path_params["id"])
        return _approval(admin.call(admin.stub.GetApproval, asked).approval)

    async def decide(request: Request) -> Response:
        answer = msgspec.json.decode(await request.body(), type=_Answer)
        if actor and answer.actor not in ("", actor):
            raise ClientError(f"this console decides only as {actor}", "PERMISSION_DENIED")
        asked = pb.DecideApprovalRequest(
            actor=actor or answer.actor,
            approval_id=request.path_params["id"],
            approve=answer.approve,
            reason=answer.reason,
        )
        return await run_in_threadpool(
            lambda: _approval(admin.call(admin.stub.DecideApproval, asked).approval)
        )

    routes = [
        *(Route(path, file) for path in page),
        Route("/api/state", state),
        Route("/api/decisions", decisions),
        Route("/api/inventory", tools),
        Route("/api/approvals/{id}", show),
        Route("/api/approvals/{id}", decide, methods=["POST"]),
    ]
    handlers = dict.fromkeys((AdmitdError, msgspec.MsgspecError, UnicodeError), _failure)
    return Guard(Starlette(routes=routes, exception_handlers=handlers), token, frozenset(page))


def _query(request: Request) -> _Query:
    return msgspec.convert(dict(request.query_params), _Query, strict=False)


def _approval(approval: Approval) -> Response:
    fields = approval_fields(approval)
    fields["arguments"] = lay_out(fields.pop("arguments_json"), approval.masked)
    fields["facts"] = lay_out(fields.pop("facts_json") or "{}")
    return _reply(fields)


def _failure(request: Request, error: Exception) -> Response:
    status = 400
    if isinstance(error, ClientError):
        status = 503 if error.unavailable else _STATUSES.get(error.code, 400)
    return _reply({"error": str(error)}, status)


def _reply(value: object, status: int = 200) -> Response:
    return JSONResponse(_made_visible(value), status)


def _made_visible(value: Any) -> Any:
    """Every reply passes here, so no text reaches the page with an invisible character in it."""
    if isinstance(value, dict):
        return {key: _made_visible(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_made_visible, value))
    return visible(value) if isinstance(value, str) else value
