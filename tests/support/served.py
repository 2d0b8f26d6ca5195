"""A real sidecar on a signed snapshot, called with the bare gRPC stubs."""

import json
import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from admitd.snapshot.keys import public_pem
from admitd.state.files import write_atomically
from admitd.testing import Sidecar
from admitd.v1 import admin_pb2
from admitd.v1 import admission_pb2 as pb
from admitd.v1.admin_pb2_grpc import AdminServiceStub
from admitd.v1.admission_pb2_grpc import AdmissionServiceStub
from tests.support.authoring import admitd
from tests.support.local import until
from tests.support.snapshots import KEY

LONG = os.environ.get("ADMITD_LONG") == "1"
PATIENCE = 60
CALLER = {"project": "demo", "subject": "agent:a", "session": "s"}


def request(arguments="", tool="t", caller=(), **fields):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return pb.AdmitRequest(caller=CALLER | dict(caller), tool=tool, arguments_json=text, **fields)


def verdict(decision):
    """Return READY, ASK, or the reason of a denial."""
    words = {pb.OUTCOME_READY: "READY", pb.OUTCOME_APPROVAL_REQUIRED: "ASK"}
    return words.get(decision.outcome) or pb.Reason.Name(decision.reason).removeprefix("REASON_")


def failure(call, *arguments, **options):
    """Return the error of an RPC that must fail."""
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value


class Line:
    """One connection to one socket."""

    def __init__(self, path, *options):
        own = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
        backoff = [(f"grpc.{each}_reconnect_backoff_ms", 100) for each in ("initial", "max")]
        self.channel = grpc.insecure_channel(f"unix:{path}", [*own, *backoff, *options])
        self.agent, self.admin = AdmissionServiceStub(self.channel), AdminServiceStub(self.channel)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def admit(self, *arguments, **fields):
        return self.agent.Admit(request(*arguments, **fields), timeout=PATIENCE).decision

    def verdict(self, *arguments, **fields):
        return verdict(self.admit(*arguments, **fields))

    def batch(self, requests):
        message = pb.AdmitBatchRequest(requests=requests)
        return list(self.agent.AdmitBatch(message, timeout=PATIENCE).decisions)

    def health(self):
        with suppress(grpc.RpcError):
            reply = HealthStub(self.channel).Check(HealthCheckRequest(), timeout=PATIENCE)
            return HealthCheckResponse.ServingStatus.Name(reply.status)


class Served(Sidecar):
    """`line` and `desk` are open connections to the agent socket and the admin socket."""

    def __init__(self, snapshot, *flags, keys=(KEY,), pin=""):
        self._files = tempfile.TemporaryDirectory(prefix="admitd-")
        self.folder = Path(self._files.name)
        self.snapshot, self.keys = self.folder / "snapshot", self.folder / "keys"
        self.keys.mkdir()
        for n, key in enumerate(keys):
            self.trust(n, key)
        if snapshot is not None:
            self.publish(snapshot)
        super().__init__(flags=["--snapshot", self.snapshot, "--trust", self.keys, *flags], pin=pin)
        at = flags.index("--database") if "--database" in flags else len(flags)
        self.database = "".join(flags[at + 1 : at + 2])
        self.store_flags = ["--state", self.state, *flags[at : at + 2]]
        self.line, self.desk = Line(self.socket), Line(self.admin_socket)

    def start(self, *, wait=True):
        """Without `wait`, return once it answers, healthy or not."""
        super().start(wait=wait)
        until(lambda: self.line.health() and self.desk.health())

    def close(self):
        for each in (self.line, self.desk):
            each.channel.close()
        super().close()
        self._files.cleanup()

    def trust(self, name, key):
        write_atomically(self.keys / f"{name}.pub", public_pem(key.public_key()))

    def publish(self, data):
        write_atomically(self.snapshot, data)

    def status(self):
        return self.desk.admin.GetStatus(admin_pb2.GetStatusRequest(), timeout=PATIENCE)

    def serves(self, sequence):
        until(lambda: self.status().sidecar.fence.sequence == sequence)

    def refuses(self, data):
        """Offer a snapshot, or none, and return the cause of its refusal."""
        before = self.status().sidecar.refused_ms
        self.snapshot.unlink() if data is None else self.publish(data)
        until(lambda: self.status().sidecar.refused_ms > before)
        return self.status().sidecar.refused_cause

    def audit(self, verb, *flags, code=0):
        return admitd("audit", verb, *self.store_flags, *flags, code=code)

    def records(self, *flags):
        lines = self.audit("export", *flags).stdout_bytes.splitlines()
        return list(map(json.loads, lines))


@contextmanager
def load(call, threads=3):
    """Repeat `call` until the block ends. Yield the growing list of the decisions it returns."""
    answers, done = [], threading.Event()

    def repeat():
        while not done.is_set():
            answers.extend(call())
            done.wait(0.002)

    with ThreadPoolExecutor(threads) as pool:
        workers = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield answers
        finally:
            done.set()
    for each in workers:
        each.result()
