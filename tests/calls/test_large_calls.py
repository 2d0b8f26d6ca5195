"""A large call is planned in a thread, outside the transaction. It must end as a small one does."""

import pytest

from admitd.contracts.sizes import DEFAULT
from admitd.v1 import admission_pb2 as pb
from tests.support.decisions import rule, tool
from tests.support.sidecars.replies import verdict
from tests.support.sidecars.running import SignedSidecar
from tests.support.snapshots import signed

TOOLS = tool(lock=["/to"], retry_safe=True), tool("web", labels=["untrusted"])
RULES = [
    rule("ask", "item > 100", id="far", each="args.to", tools=["t"]),
    rule("deny", "size(causes('far')) > 2", id="many", tools=["t"]),
    rule("deny", "'untrusted' in session.labels && 13 in args.to", id="tainted", tools=["t"]),
    rule("deny", "known('seen', args.to[0])", id="again", tools=["t"]),
    rule("deny", "args.to[0] == 7", id="seven", tools=["t"]),
]
POLICY = {"rules": RULES, "remember": [{"id": "seen", "tools": ["t"], "keys": "args.to"}]}


@pytest.fixture(scope="module")
def sidecar():
    with SignedSidecar(signed(*TOOLS, **POLICY)) as sidecar:
        yield sidecar


@pytest.fixture(params=[0, DEFAULT.thread_chars], ids=["small", "large"])
def to(request):
    return lambda *values: {"to": values, "text": "x" * request.param}


def test_rules_see_the_session_and_one_another(sidecar, to):
    agent = sidecar.service()
    assert list(agent.admit("t", to(1, 101, 102)).causes) == ["101", "102", "1: not in seen"]
    assert agent.admit("t", to(101, 102, 103)).rule_id == "many"
    assert agent.admit("t", to(7)).rule_id == "seven"
    agent.complete(agent.ready("t", to(13, 5)))
    assert agent.admit("t", to(5)).rule_id == "again"
    agent.complete(agent.ready("web"))
    assert agent.admit("t", to(1, 13)).rule_id == "tainted"


def test_it_takes_its_locks_and_is_retried(sidecar, to):
    agent = sidecar.service()
    first, second = agent.runs("t", to(20, 21)), sidecar.service().queues("t", to(22, 21))
    failure = {"error": pb.ToolError(type="transient")}
    assert [agent.complete(first, **failure).retry for _ in range(3)] == [True, True, False]
    assert second.next() == "started"
    second.cancel()


def test_a_new_snapshot_denies_it_while_it_waits(to):
    with SignedSidecar(signed(*TOOLS, **POLICY)) as sidecar:
        sidecar.service().runs("t", to(1))
        waiting = sidecar.service().queues("t", to(2, 1))
        sidecar.publish(signed(*TOOLS, rules=[rule("deny", "2 in args.to")], sequence=2))
        assert waiting.next().startswith("PERMISSION_DENIED")
        assert verdict(sidecar.service().admit("t", to(2))) == "RULE"
