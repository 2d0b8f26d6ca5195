"""Asks the admin socket once a second, however many pages are open."""

import threading
import time
from itertools import islice
from typing import Self

from admitd.client.admin import Admin, approval_fields
from admitd.client.errors import ClientError
from admitd.console.activity import Activity
from admitd.contracts.types import JsonObject
from admitd.v1 import admin_pb2 as pb
from admitd.v1.admission_pb2 import Approval

_PAUSE_SECONDS = 1
_SILENCE_SECONDS = 10
_PENDING = 500
_PREVIEW_CHARS = 120
_PAGE = 1000
_PAGES = 5
"""Of the audit log in one look, so that watching never takes much from deciding."""


class Watcher:
    """Making one raises ClientError if the sidecar does not answer. After that it keeps trying."""

    def __init__(self, admin: Admin, project: str) -> None:
        self._admin, self._project = admin, project
        self.activity = Activity(project)
        self._cursor = ""
        self._stopped = threading.Event()
        self._look()

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, name="admitd-watcher", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    def state(self) -> JsonObject:
        """Return what was seen last. `down` says why that is not current, if it is not."""
        silent = time.monotonic() - self._seen > _SILENCE_SECONDS
        return self._state | {"down": self._down or ("it does not answer" if silent else "")}

    def _run(self) -> None:
        while not self._stopped.wait(_PAUSE_SECONDS):
            try:
                self._look()
            except ClientError as error:
                self._down = str(error)
            except ValueError:
                if not self._stopped.is_set():  # or else the channel was closed under it
                    raise

    def _look(self) -> None:
        admin = self._admin
        status = admin.call(admin.stub.GetStatus, pb.GetStatusRequest())
        pending = list(map(_summary, islice(admin.approvals(self._project), _PENDING + 1)))
        try:
            lag = self._follow()
        except ClientError as error:  # approvals can be decided without the log's past
            lag = f"the audit log cannot be read: {error}"
        self.activity.forget(time.time())
        self._state: JsonObject = {
            "registry": status.sidecar.registry,
            "sequence": str(status.sidecar.fence.sequence),
            "tools": status.sidecar.tools,
            "fleet": len(status.fleet) if status.store == "postgresql" else None,
            "problem": status.problem or status.store_problem,
            "pending": pending[:_PENDING],
            "more_pending": len(pending) > _PENDING,
            "lag": lag,
        }
        self._down, self._seen = "", time.monotonic()

    def _follow(self) -> str:
        """Read on in the audit log, and tell why decisions are missing, if any are."""
        for _ in range(_PAGES):
            request = pb.ReadAuditRequest(cursor=self._cursor, limit=_PAGE)
            page = self._admin.call(self._admin.stub.ReadAudit, request)
            self.activity.add(page.records_json, first=not self._cursor)
            if page.cursor == self._cursor:
                break
            self._cursor = page.cursor
        if len(page.records_json) >= _PAGE:
            return "the audit log grows faster than the console reads it"
        unreadable = self.activity.unreadable
        return f"{unreadable:,} audit record(s) cannot be read" if unreadable else ""


def _summary(approval: Approval) -> JsonObject:
    fields, text = approval_fields(approval), approval.arguments_json
    summary = {name: fields[name] for name in ("id", "tool", "risk", "subject", "project")}
    preview = text if len(text) <= _PREVIEW_CHARS else f"{text[:_PREVIEW_CHARS]}…"
    return summary | {"preview": preview, "created": fields["created"]}
