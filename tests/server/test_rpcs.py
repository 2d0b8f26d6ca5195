"""Resolve, batches, health, reflection and the end of the process, with no client in between."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

import grpc
import pytest
from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from admitd.v1 import admission_pb2 as pb
from tests.support.decisions import limit, rule, tool
from tests.support.local import until
from tests.support.postgres import flags_for
from tests.support.sidecars.connections import CALLER, PATIENCE, Connection, request
from tests.support.sidecars.load import load
from tests.support.sidecars.replies import failure, verdict
from tests.support.sidecars.running import SignedSidecar
from tests.support.snapshots import signed

SNAPSHOT = signed(
    tool(aliases=["alias"], deferred=True),
    tool("two"),
    tool("two", version="2.0.0"),
    tool("root", level="admin"),
    tool("pay"),
    tool("save", effect="write"),
    tool("web", labels=["web"]),
    rules=[rule("deny", '"web" in session.labels', tools=["t"])],
    limits=[limit(2, tools=["pay"], per="session", window="1h")],
)
MIB_OF_TEXT = {"a": "x" * (2**20 - 16)}


@pytest.fixture(scope="module")
def sidecar():
    with SignedSidecar(SNAPSHOT) as sidecar:
        yield sidecar


def resolve(line, **fields):
    return line.agent.Resolve(pb.ResolveRequest(**{"caller": CALLER} | fields), timeout=PATIENCE)


def test_resolve_gives_the_text_that_a_decision_s_digest_is_of(sidecar):
    found, decision = resolve(sidecar.connection, tool="alias"), sidecar.connection.admit()
    assert (found.tool.name, found.tool.version, found.fence) == ("t", "1.0.0", decision.fence)
    digest = "sha256:" + hashlib.sha256(found.tool.definition_json.encode()).hexdigest()
    assert found.tool.definition_digest == decision.definition_digest == digest


@pytest.mark.parametrize(
    ("fields", "code", "reason"),
    [
        ({"tool": "none"}, "NOT_FOUND", "UNKNOWN_TOOL"),
        ({"tool": "🚀" * 100_000}, "NOT_FOUND", "UNKNOWN_TOOL"),
        ({"tool": "\U000e0001\n\0" * 1000}, "NOT_FOUND", "UNKNOWN_TOOL"),
        ({"tool": "two"}, "INVALID_ARGUMENT", "AMBIGUOUS_VERSION"),
        ({"tool": "root"}, "PERMISSION_DENIED", "PERMISSION_MISSING"),
        ({"tool": "t", "caller": CALLER | {"deny": ["t"]}}, "PERMISSION_DENIED", "FILTERED"),
        ({"caller": CALLER | {"project": "🚀" * 256}}, "PERMISSION_DENIED", "UNKNOWN_PROJECT"),
        ({"tool": "t", "caller": {}}, "INVALID_ARGUMENT", "INVALID_REQUEST"),
        ({"tool": "t", "format": 99}, "INVALID_ARGUMENT", "INVALID_REQUEST"),
    ],
    ids=lambda each: ascii(each)[:30],
)
def test_a_refusal_has_a_status_a_reason_and_a_short_text(sidecar, fields, code, reason):
    error = failure(resolve, sidecar.connection, **fields)
    assert error.code().name == code
    assert dict(error.trailing_metadata())["admitd-reason"] == f"REASON_{reason}"
    assert 0 < len(error.details()) <= 400


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_batch_is_decided_as_its_calls_would_be_one_after_another(store):
    steps = [
        ({}, "READY"),
        ({"arguments": "{"}, "INVALID_JSON"),
        ({"tool": "pay", "call_id": "a"}, "READY"),
        ({"tool": "pay", "call_id": "a"}, "READY"),
        ({"tool": "web", "call_id": "a"}, "INVALID_REQUEST"),
        ({"tool": "pay", "dry_run": True}, "READY"),
        ({"tool": "pay"}, "READY"),
        ({"tool": "pay"}, "LIMIT"),
        ({"tool": "save"}, "APPROVAL_REQUIRED"),
        ({"tool": "save"}, "APPROVAL_REQUIRED"),
        ({"format": 99}, "INVALID_REQUEST"),
        ({"tool": "web"}, "READY"),
        ({}, "RULE"),
    ]
    with SignedSidecar(SNAPSHOT, *flags_for(store)) as sidecar:
        singly = [sidecar.connection.admit(**fields) for fields, _ in steps]
        batch = sidecar.connection.batch(
            [request(caller={"session": "b"}, **each) for each, _ in steps]
        )
        for decisions in (singly, batch):
            assert list(map(verdict, decisions)) == [expected for _, expected in steps]
            assert decisions[2].id == decisions[3].id
            assert decisions[8].approval_id == decisions[9].approval_id
        logged = [each["id"] for each in sidecar.exported("--kind", "decision")]
        assert logged == [each.id for each in singly + batch]


def test_a_batch_holds_from_none_to_256_calls(sidecar):
    assert sidecar.connection.batch([]) == []
    assert len({each.id for each in sidecar.connection.batch([request()] * 256)}) == 256
    error = failure(sidecar.connection.batch, [request()] * 257)
    assert (error.code(), "256" in error.details()) == (StatusCode.INVALID_ARGUMENT, True)


def test_messages_go_past_grpc_s_4_mib_and_end_at_16(sidecar):
    decisions = sidecar.connection.batch([request(MIB_OF_TEXT)] * 15)
    assert [len(each.arguments_json) for each in decisions] == [2**20 - 8] * 15
    error = failure(sidecar.connection.batch, [request(MIB_OF_TEXT)] * 17)
    assert error.code() == StatusCode.RESOURCE_EXHAUSTED


def test_nothing_is_spent_on_a_batch_whose_reply_would_not_fit(sidecar):
    caller = {"session": "too large"}
    grows = '{"a":"' + "x" * (2**20 - 23_000) + '","n":[' + "1e20," * 1000 + "1]}"
    batch = [request(tool="pay", caller=caller)] * 240 + [request(grows, caller=caller)] * 16
    error = failure(sidecar.connection.batch, batch)
    assert error.code() == StatusCode.RESOURCE_EXHAUSTED
    assert "smaller batches" in error.details()
    assert sidecar.exported("--session", "too large") == []
    assert sidecar.connection.verdict(tool="pay", caller=caller) == "READY"


def test_bytes_that_are_no_request_get_no_decision_and_stay_out_of_the_log(sidecar):
    call = sidecar.connection.channel.unary_unary("/admitd.v1.AdmissionService/Admit")
    not_utf8 = request('"canary?"').SerializeToString().replace(b"?", b"\xff")
    for data in (b"\xffcanary", not_utf8):
        assert "canary" not in failure(call, data, timeout=PATIENCE).details()
    assert sidecar.connection.verdict() == "READY"
    assert "canary" not in sidecar.log()


def test_a_client_that_sends_keepalives_is_not_cut_off(sidecar):
    pings = [("grpc.keepalive_time_ms", 100), ("grpc.http2.max_pings_without_data", 0)]
    with Connection(sidecar.socket, *pings) as line:
        watch = line.agent.WatchSnapshot(pb.WatchSnapshotRequest(caller=CALLER))
        next(watch)
        time.sleep(1.5)
        assert watch.is_active()


def test_callers_that_wait_for_a_person_starve_no_other(sidecar):
    asked = sidecar.connection.admit(tool="save")
    message = pb.WaitApprovalRequest(caller=CALLER, approval_id=asked.approval_id)
    waiters = [sidecar.connection.agent.WaitApproval.future(message) for _ in range(100)]
    assert sidecar.connection.verdict() == "READY"
    assert not any(each.done() for each in waiters)
    sidecar.approve(asked.approval_id, "user:owner")
    assert {each.result(PATIENCE).state for each in waiters} == {pb.APPROVAL_STATE_APPROVED}


@pytest.mark.parametrize(
    ("socket", "own"), [("connection", "Admission"), ("admin_connection", "Admin")]
)
def test_health_and_reflection_name_the_socket_s_service(sidecar, socket, own):
    channel, service = getattr(sidecar, socket).channel, f"admitd.v1.{own}Service"
    reflection = ProtoReflectionDescriptorDatabase(channel)
    assert [each for each in reflection.get_services() if "admitd" in each] == [service]
    assert reflection.FindFileContainingSymbol(service).package == "admitd.v1"
    check = HealthStub(channel).Check
    assert check(HealthCheckRequest(service=service)).status == HealthCheckResponse.SERVING
    assert failure(check, HealthCheckRequest(service="x")).code() == StatusCode.NOT_FOUND


def test_sigterm_answers_what_it_recorded_releases_waiters_and_cleans_up():
    def admit():
        with suppress(grpc.RpcError):
            return [sidecar.connection.admit()]
        return []

    with SignedSidecar(SNAPSHOT) as sidecar:
        asked = sidecar.connection.admit(tool="save")
        waiter = sidecar.connection.agent.WaitApproval.future(
            pb.WaitApprovalRequest(caller=CALLER, approval_id=asked.approval_id)
        )
        health = HealthStub(sidecar.connection.channel).Watch(HealthCheckRequest())
        assert next(health).status == HealthCheckResponse.SERVING
        with load(admit) as answers:
            until(lambda: len(answers) > 50)
            assert sidecar.stop() == 0
        assert waiter.code() == StatusCode.UNAVAILABLE
        assert [each.status for each in health] == [HealthCheckResponse.NOT_SERVING]
        assert {each["id"] for each in sidecar.exported("--tool", "t")} == {a.id for a in answers}
        assert not list(Path(sidecar.socket).parent.glob("*.sock"))
        assert "Traceback" not in sidecar.log()
