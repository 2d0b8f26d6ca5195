"""A sidecar for the tests of approvals and calls, driven over the bare wire."""

import copy
import json
import queue
import tempfile
import threading
import uuid
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import grpc
import pytest

from admitd.testing import Sidecar
from admitd.v1 import admin_pb2 as admin_pb
from admitd.v1 import admission_pb2 as pb
from admitd.v1.admin_pb2_grpc import AdminServiceStub
from admitd.v1.admission_pb2_grpc import AdmissionServiceStub
from tests.support.authoring import admitd
from tests.support.local import until
from tests.support.postgres import flags_for

PATIENCE = 60
OWNER = "user:owner"
STORES = ["sqlite", "postgres"]
_OPTIONS = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
    ("grpc.max_receive_message_length", -1),
]


def _tool(name, effect="read", properties=None, **fields):
    schema = {"type": "object", "properties": properties or {}, "additionalProperties": True}
    return {"name": name, "version": "1.0.0", "effect": effect, "input_schema": schema, **fields}


def _rule(name, tool, when, then):
    return {"id": name, "tools": [tool], "when": when, "then": then}


def _limit(tool, per, window, most, **fields):
    return {"id": tool, "tools": [tool], "per": per, "window": window, "max": most, **fields}


_BINDINGS = {
    "agent:*": "worker",
    "service:*": "worker",
    "service:plain": "plain",
    "user:owner*": "owner",
    "user:clerk": "clerk",
}
_PATH = {"path": {"type": "string"}}
_TOTAL = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
REGISTRY = {
    "name": "lifecycle",
    "roles": {
        "worker": {"level": "danger", "permissions": ["tool.call:*"]},
        "plain": {"level": "danger", "permissions": ["tool.call:look", "tool.call:edit"]},
        "clerk": {"permissions": ["approve:pay"]},
        "owner": {"level": "admin", "permissions": ["*"]},
    },
    "projects": {
        "demo": {"bindings": _BINDINGS},
        "hosted": {"bindings": _BINDINGS, "host_approval": True},
    },
    "tools": [
        _tool("pay", "external", {"card": {}}, sensitive=["card"], aliases=["wire"]),
        _tool("ship", "external"),
        _tool("look", concurrency_safe=True),
        _tool("serial"),
        _tool("edit", properties=_PATH, paths=["path"], lock=["path"]),
        _tool("tidy", properties={"path": {"default": "notes"}}, paths=["path"], lock=["path"]),
        _tool("merge", properties={"files": {}}, paths=["files"], lock=["files"]),
        _tool("account", properties={"id": {}}, lock=["id"], sensitive=["id"]),
        _tool("solo", parallelism="exclusive", concurrency_safe=True),
        _tool("job", "execute", concurrency_safe=True),
        _tool("quick", properties=_PATH, lock=["path"], timeout_seconds=1),
        _tool("fetch", properties=_PATH, lock=["path"], retry_safe=True),
        _tool("count", output_schema=_TOTAL),
        _tool("browse", labels=["untrusted"]),
        *map(_tool, ["send", "tests", "deploy", "spend", "ping", "print", "mail"]),
    ],
    "rules": [
        _rule("tainted", "send", '"untrusted" in session.labels', "ask"),
        _rule("tests-first", "deploy", '!("tests" in session.completed)', "deny"),
        _rule("careful", "ship", "true", "ask"),
    ],
    "limits": [
        _limit("spend", "session", "1h", 0.3, amount="args.amount"),
        _limit("ping", "session", "2s", 2),
        _limit("print", "session", "1h", 1, then="ask"),
        _limit("mail", "project", "1h", 1, key="args.to"),
    ],
}


def unique():
    return uuid.uuid4().hex


def verdict(decision):
    """Return `READY`, `APPROVAL_REQUIRED`, or the reason of a denial."""
    if decision.outcome == pb.OUTCOME_DENIED:
        return pb.Reason.Name(decision.reason).removeprefix("REASON_")
    return pb.Outcome.Name(decision.outcome).removeprefix("OUTCOME_")


def state_of(approval):
    return pb.ApprovalState.Name(approval.state).removeprefix("APPROVAL_STATE_")


def status_of(error):
    """Return a failure's code, and the reason from its trailer if it has one."""
    reason = dict(error.trailing_metadata() or ()).get("admitd-reason", "")
    return f"{error.code().name} {reason.removeprefix('REASON_')}".strip()


def refusal(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return status_of(caught.value)


def channel_to(socket):
    return grpc.insecure_channel(f"unix:{socket}", _OPTIONS)


def ask(method, request):
    return method(request, timeout=PATIENCE, wait_for_ready=True)


class Lease:
    """One Hold stream. `events` gets "started", then "OK" or the status that ended it."""

    def __init__(self, agent, decision, ended=None):
        self.decision, self.events = decision, queue.SimpleQueue()
        request = pb.HoldRequest(caller=agent.caller, decision_id=decision.id)
        self._stream = agent.stub.Hold(request, wait_for_ready=True)
        self.cancel = self._stream.cancel
        threading.Thread(target=self._read, args=(ended,), daemon=True).start()

    def _read(self, ended):
        try:
            for _ in self._stream:
                self.events.put("started")
            self.events.put("OK")
        except grpc.RpcError as error:
            self.events.put(status_of(error))
        if ended:
            ended.put(self)

    def next(self):
        return self.events.get(timeout=PATIENCE)

    def is_quiet(self):
        try:
            self.events.get(timeout=0.1)
        except queue.Empty:
            return True
        return False


class Agent:
    """One session."""

    def __init__(self, rig, subject, **fields):
        defaults = {"project": "demo", "session": unique(), "cwd": f"/{unique()}"}
        self.caller = pb.Caller(subject=subject, **{**defaults, **fields})
        self.stub, self._leases = rig.stub, rig.leases

    def request(self, tool, arguments=None, **fields):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
        return pb.AdmitRequest(caller=self.caller, tool=tool, arguments_json=text, **fields)

    def admit(self, tool, arguments=None, **fields):
        return ask(self.stub.Admit, self.request(tool, arguments, **fields)).decision

    def batch(self, requests):
        return ask(self.stub.AdmitBatch, pb.AdmitBatchRequest(requests=requests)).decisions

    def at_once(self, requests):
        sent = [self.stub.Admit.future(r, timeout=PATIENCE, wait_for_ready=True) for r in requests]
        return [each.result().decision for each in sent]

    def verdict(self, tool, arguments=None, **fields):
        return verdict(self.admit(tool, arguments, **fields))

    def ready(self, tool, arguments=None, **fields):
        decision = self.admit(tool, arguments, **fields)
        assert verdict(decision) == "READY", decision
        return decision

    def asks(self, tool, arguments=None, **fields):
        """Return the id of the approval that the call needs."""
        decision = self.admit(tool, arguments, **fields)
        assert verdict(decision) == "APPROVAL_REQUIRED", decision
        return decision.approval_id

    def waiter(self, approval_id, timeout=PATIENCE, **fields):
        request = pb.WaitApprovalRequest(caller=self.caller, approval_id=approval_id, **fields)
        return self.stub.WaitApproval.future(request, timeout=timeout, wait_for_ready=True)

    def state(self, approval_id):
        return state_of(self.waiter(approval_id, wait_ms=0).result())

    def confirm(self, approval_id, approve=True):
        fields = {"caller": self.caller, "approval_id": approval_id, "approve": approve}
        return ask(self.stub.ConfirmApproval, pb.ConfirmApprovalRequest(**fields)).approval

    def hold(self, decision, ended=None):
        self._leases.append(lease := Lease(self, decision, ended))
        return lease

    def runs(self, tool, arguments=None, **fields):
        lease = self.hold(self.ready(tool, arguments, **fields))
        assert lease.next() == "started"
        return lease

    def queues(self, tool, arguments=None, **fields):
        """Return a lease that waits: of two Holds, one is refused once the other has its place."""
        decision, ended = self.ready(tool, arguments, **fields), queue.SimpleQueue()
        pair = {self.hold(decision, ended), self.hold(decision, ended)}
        refused = ended.get(timeout=PATIENCE)
        assert refused.next() == "FAILED_PRECONDITION"
        [lease] = pair - {refused}
        assert lease.is_quiet()
        return lease

    def complete(self, call, **fields):
        decision = call.decision if isinstance(call, Lease) else call
        request = pb.CompleteRequest(caller=self.caller, decision_id=decision.id, **fields)
        return ask(self.stub.Complete, request)

    def close(self):
        ask(self.stub.CloseSession, pb.CloseSessionRequest(caller=self.caller))


class Rig:
    def __init__(self, sidecar, source):
        self.sidecar, self._source, self.leases = sidecar, source, []
        self.channels = channel_to(sidecar.socket), channel_to(sidecar.admin_socket)
        self.stub = AdmissionServiceStub(self.channels[0])
        self.admin = AdminServiceStub(self.channels[1])

    def agent(self, subject="agent:a", **fields):
        return Agent(self, subject, **fields)

    def service(self, subject="service:a", **fields):
        return Agent(self, subject, **fields)

    def decide(self, approval_id, actor=OWNER, approve=True, reason=""):
        fields = {"approval_id": approval_id, "actor": actor, "approve": approve, "reason": reason}
        return ask(self.admin.DecideApproval, admin_pb.DecideApprovalRequest(**fields)).approval

    def cli(self, *arguments, code=0):
        return admitd(*arguments, "--admin-socket", self.sidecar.admin_socket, code=code).output

    def records(self, kind, **fields):
        """Return the latest audit records that have these values."""
        lines = ask(self.admin.ReadAudit, admin_pb.ReadAuditRequest(limit=1000)).records_json
        wanted = {"kind": kind, **fields}.items()
        return [record for record in map(json.loads, lines) if wanted <= record.items()]

    def restart(self):
        self.sidecar.restart()
        self._fence()

    @contextmanager
    def suspended(self, *flags):
        self.cli("suspend", *flags)
        try:
            yield
        finally:
            self.cli("resume", *flags)

    @contextmanager
    def changed(self, change):
        """Serve the registry as `change(registry, tools by name)` leaves it."""
        registry = copy.deepcopy(REGISTRY)
        change(registry, {tool["name"]: tool for tool in registry["tools"]})
        self.publish(registry)
        try:
            yield
        finally:
            self.publish(REGISTRY)

    def publish(self, registry):
        before, draft = self._fence(), self._source.with_suffix(".draft")
        draft.write_text(json.dumps(registry))
        draft.replace(self._source)
        until(lambda: self._fence() != before)

    def _fence(self):
        return ask(self.admin.GetStatus, admin_pb.GetStatusRequest()).sidecar.fence.sequence


@contextmanager
def serving(store="sqlite", flags=(), sources=(), pin=""):
    with tempfile.TemporaryDirectory(prefix="admitd-") as folder:
        source = Path(folder, "registry.json")
        source.write_text(json.dumps(REGISTRY))
        with Sidecar(*sources or [source], flags=[*flags_for(store), *flags], pin=pin) as sidecar:
            rig = Rig(sidecar, source)
            try:
                yield rig
            finally:
                for channel in rig.channels:
                    channel.close()


@pytest.fixture(scope="session")
def rigs():
    """Return the shared sidecar of a store, which starts when it is first needed."""
    with ExitStack() as stack:
        flags = ["--capacity", "execute=2"]
        yield cache(lambda store: stack.enter_context(serving(store, flags)))


def _lend(rig):
    yield rig
    while rig.leases:
        rig.leases.pop().cancel()


@pytest.fixture(params=STORES)
def rig(request, rigs):
    yield from _lend(rigs(request.param))


@pytest.fixture
def local(rigs):
    """For what does not depend on the store."""
    yield from _lend(rigs("sqlite"))
