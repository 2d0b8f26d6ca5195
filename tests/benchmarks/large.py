"""Peak memory, and the longest that another caller waits, under each kind of large request.

python -m tests.benchmarks.large [CASE...]

Each case gets a fresh sidecar. A second process asks /livez, admits a small call and resolves a
tool, over and over. A stall is given by the clock, and as the CPU time that the sidecar's event
loop used meanwhile, which a busy machine does not inflate. The waiters arrive before the clock
starts: 9,000 requests at once are a queue, and a later one stands at its end.
"""

import json
import multiprocessing
import re
import sys
import time
from collections import Counter
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import grpc

from admitd.contracts.sizes import KIB, MIB
from admitd.v1 import admin_pb2
from admitd.v1 import admission_pb2 as pb
from tests.benchmarks import workload
from tests.support.decisions import limit, rule, tool
from tests.support.local import free_port
from tests.support.sidecars.connections import CALLER, PATIENCE, Connection, request
from tests.support.sidecars.replies import verdict
from tests.support.sidecars.running import SignedSidecar
from tests.support.snapshots import signed

WAITERS = 9000
TOOLS = [
    tool(),
    tool("save", effect="write"),
    tool("edit", lock=["/file"]),
    tool("rows", output_schema={"type": "array", "items": {"type": "object"}}),
    tool("pay"),
    tool("many", lock=["/v"]),
]
BUDGET = limit(1_000_000, tools=["pay"], window="1h", amount="args.amount")
RULES = [
    rule("deny", id="one", tools=["many"], when="-1 in args.v"),
    rule("deny", id="another", tools=["many"], when="-2 in args.v"),
    rule("allow", id="each", tools=["many"], each="args.v", when="item >= 0"),
]


def text(size):
    return {"text": "x" * size}


def rows(size):
    """Small objects take about ten times their size once parsed."""
    return [{"id": n, "name": "row"} for n in range(10**6, 10**6 + size // 32)]


def outcomes(futures):
    def outcome(future):
        error = future.exception()
        return error.code().name if error else "OK"

    return ", ".join(f"{n} {name}" for name, n in Counter(map(outcome, futures)).items())


def in_batches(sidecar, requests):
    steps = range(0, len(requests), 250)
    return [each for at in steps for each in sidecar.connection.batch(requests[at : at + 250])]


def complete(sidecar, measured, name="t", **output):
    done = pb.CompleteRequest(
        caller=CALLER, decision_id=sidecar.connection.admit(tool=name).id, **output
    )
    with measured():
        result = sidecar.stub.Complete(done, timeout=PATIENCE).result
    return result.error_type or f"{result.returned_bytes} bytes returned"


def batch(sidecar, measured, arguments):
    requests = [request(arguments)] * 15
    with measured():
        return ", ".join(set(map(verdict, sidecar.connection.batch(requests))))


def admits(sidecar, measured, arguments, count=200):
    message = request(arguments)
    with measured():
        return outcomes(
            [sidecar.stub.Admit.future(message, timeout=PATIENCE) for _ in range(count)]
        )


def completes(sidecar, measured):
    ids = [sidecar.connection.admit().id for _ in range(16)]
    done = [
        pb.CompleteRequest(caller=CALLER, decision_id=each, text="x" * 14 * MIB) for each in ids
    ]
    with measured():
        return outcomes([sidecar.stub.Complete.future(each, timeout=PATIENCE) for each in done])


def long_array(sidecar, measured, values):
    arguments = json.dumps({"v": values}, separators=",:")
    with measured():
        decision = sidecar.connection.admit(arguments, "many")
        next(hold := sidecar.stub.Hold(pb.HoldRequest(caller=CALLER, decision_id=decision.id)))
        sidecar.stub.Complete(pb.CompleteRequest(caller=CALLER, decision_id=decision.id))
        list(hold)
    return "Admitted, held and completed"


def callers():
    return [CALLER | {"session": f"s{n // 900}"} for n in range(WAITERS)]


def settle_down(sidecar):
    """Wait until the sidecar has taken in all that was sent, and has had time to act on it."""
    sidecar.connection.admit()
    time.sleep(2)


def approval_waiters(sidecar, measured):
    asked = in_batches(sidecar, [request({"n": n}, "save", who) for n, who in enumerate(callers())])
    waiting = [
        sidecar.stub.WaitApproval.future(
            pb.WaitApprovalRequest(caller=who, approval_id=each.approval_id)
        )
        for who, each in zip(callers(), asked, strict=True)
    ]
    settle_down(sidecar)
    count = sum(not each.done() for each in waiting)
    with measured():
        for who in callers()[::900]:
            sidecar.stub.CloseSession(pb.CloseSessionRequest(caller=who), timeout=PATIENCE)
        return f"{count} waited; {outcomes(waiting)}"


def lease_waiters(sidecar, measured, suspend=()):
    ready = in_batches(sidecar, [request({"file": "a"}, "edit", who) for who in callers()])
    holds = [
        sidecar.stub.Hold(pb.HoldRequest(caller=who, decision_id=each.id))
        for who, each in zip(callers(), ready, strict=True)
    ]
    settle_down(sidecar)
    note = f"{sum(each.is_active() for each in holds)} held or waited"
    with measured():
        if suspend:
            sidecar.admin.Suspend(admin_pb2.SuspendRequest(target=suspend), timeout=PATIENCE)
        else:
            sidecar.connection.channel.close()
        time.sleep(5)
    if suspend:
        note += f", {len(sidecar.exported('--kind', 'hold_refused'))} then denied"
    return note


def close_session(sidecar, measured):
    asked = [sidecar.connection.verdict(text(10**6) | {"n": n}, "save") for n in range(300)]
    with measured():
        sidecar.stub.CloseSession(pb.CloseSessionRequest(caller=CALLER), timeout=PATIENCE)
    return f"{asked.count('APPROVAL_REQUIRED')} were pending"


def search(sidecar, measured, glob):
    caller = CALLER | {"deny": [glob.format(n) for n in range(1000)]}
    with measured():
        found = sidecar.stub.SearchTools(pb.SearchToolsRequest(caller=caller, query="part"))
        listed = sidecar.stub.ListTools(pb.ListToolsRequest(caller=caller, page_size=1000))
    return f"{len(found.matches)} found, {len(listed.tools)} listed"


def long_history(sidecar, measured):
    in_batches(sidecar, [request({"amount": 1}, "pay")] * 40_000)
    with measured():
        return sidecar.connection.verdict({"amount": 999_999}, "pay")


CASES = {
    "complete": (
        "One Complete, 14 MiB of text",
        lambda *a: complete(*a, text="😀" + "x" * 14 * MIB),
    ),
    "output": (
        "One Complete, 14 MiB of JSON rows",
        lambda *a: complete(*a, "rows", output_json=json.dumps(rows(14 * MIB))),
    ),
    "completes": ("16 Completes of 14 MiB at once", completes),
    "batch": ("A batch of 15 × 937 KiB of text", lambda *a: batch(*a, text(937 * KIB))),
    "batch-rows": ("The same, of JSON rows", lambda *a: batch(*a, {"rows": rows(937 * KIB)})),
    "admits": ("200 Admits of 1 MB of text at once", lambda *a: admits(*a, text(10**6))),
    "admits-rows": ("The same, of JSON rows", lambda *a: admits(*a, {"rows": rows(10**6)})),
    "numbers": (
        "Five Admits of 1 MB of tiny fractions",
        lambda *a: admits(*a, '{"v":[' + "1e-9," * 199_990 + "0]}", 5),
    ),
    "array": (
        "Three rules and a lock over 500,000 equal values",
        lambda *a: long_array(*a, [1] * 500_000),
    ),
    "locks": (
        "The same over 150,000 different values",
        lambda *a: long_array(*a, list(range(150_000))),
    ),
    "approvals": ("9,000 waiters for approval, then their sessions closed", approval_waiters),
    "leases": ("9,000 waiters for a lease, then their runtime gone", lease_waiters),
    "suspend": (
        "9,000 waiters for a lease, then suspended",
        lambda *a: lease_waiters(*a, {"tool": "edit"}),
    ),
    "close": ("CloseSession, 300 pending requests of 1 MB", close_session),
    "search": ("Search of 15,000 tools, 1,000 deny globs", lambda *a: search(*a, "*_{}_x*")),
    "limit": ("A denial by a limit with 40,000 spends", long_history),
}


def loop_seconds(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9


def peak_mb(pid):
    return (
        int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    )


def probe(socket, port, pid, pipe):
    other = {"project": "other", "subject": "service:probe", "session": "p"}

    def livez():
        web = HTTPConnection("127.0.0.1", port)
        web.request("GET", "/livez")
        assert web.getresponse().status == 200
        web.close()

    def admit():
        assert connection.verdict(caller=other) == "READY"

    def resolve():
        connection.agent.Resolve(
            pb.ResolveRequest(caller=other, tool="t", format=pb.PROVIDER_FORMAT_MCP)
        )

    clock = cpu = 0.0
    with Connection(socket) as connection:
        admit()
        resolve()
        pipe.send("ready")
        while not clock or not pipe.poll(0.005):
            for ask in (livez, admit, resolve):
                began, used = time.monotonic(), loop_seconds(pid)
                ask()
                clock, cpu = (
                    max(clock, time.monotonic() - began),
                    max(cpu, loop_seconds(pid) - used),
                )
    pipe.send((clock, cpu))


def measure(name):
    title, run = CASES[name]
    many = [
        tool(f"tool_{n}", description=f"Reads part {n}.")
        for n in range(15_000 * (name == "search"))
    ]
    port, stalls = free_port(), []

    @contextmanager
    def measured():
        processes = multiprocessing.get_context("spawn")
        ours, theirs = processes.Pipe()
        prober = processes.Process(
            target=probe, args=(sidecar.socket, port, sidecar.pid, theirs), daemon=True
        )
        prober.start()
        theirs.close()
        ours.recv()
        yield
        ours.send("stop")
        stalls.extend(ours.recv())
        prober.join()

    with SignedSidecar(
        signed(*TOOLS, *many, rules=RULES, limits=[BUDGET]), "--health-port", str(port)
    ) as sidecar:
        try:
            note = run(sidecar, measured)
        except grpc.RpcError as error:
            sys.exit(f"{title}: {error.code().name}, {error.details()}")
        peak = peak_mb(sidecar.pid)
    clock, cpu = (f"{seconds * 1000:.0f}" for seconds in stalls)
    print(f"| {title} | {peak:.0f} | {clock} | {cpu} | {note} |", flush=True)


def main():
    print(workload.machine())
    print("| Case | Peak, MB | Longest stall, ms | The loop's CPU in a stall, ms | Outcome |")
    print("|---|---|---|---|---|")
    for name in sys.argv[1:] or CASES:
        measure(name)


if __name__ == "__main__":
    main()
