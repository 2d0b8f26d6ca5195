"""The admin commands with a database in place of a socket."""

from datetime import datetime, timedelta

import pytest

from admitd.testing import Sidecar
from tests.benchmarks.workload import publish
from tests.support.authoring import admitd
from tests.support.fleets import REGISTRY, connect, decided, json_lines
from tests.support.local import until
from tests.support.postgres import query, shared_server


@pytest.fixture(scope="module")
def url():
    return shared_server().new_database()


@pytest.fixture(scope="module")
def sidecar(signed, url):
    with Sidecar(flags=[*signed, "--database", url, "--granted-lifetime", "7m"]) as sidecar:
        until(lambda: query(url, "SELECT 1 FROM sidecars"))
        yield sidecar


@pytest.fixture
def client(sidecar, request):
    with connect(sidecar, session=request.node.name) as client:
        yield client


@pytest.fixture
def remote(signed, url, sidecar):
    return ["--database", url, *signed]


def test_an_approver_needs_no_socket_and_leaves_a_chain_that_verifies(client, remote, url):
    approval_id = decided(client, "pay").approval_id
    assert approval_id in [each["id"] for each in json_lines("approvals", "list", *remote)]
    denied = admitd("approvals", "approve", approval_id, "--as", "agent:b", *remote, code=1)
    assert "lacks approve:pay" in denied.output
    admitd("approvals", "approve", approval_id, "--as", "user:owner", *remote)

    [shown] = json_lines("approvals", "show", approval_id, *remote)
    stands = datetime.fromisoformat(shown["expires"]) - datetime.fromisoformat(shown["decided"])
    assert stands == timedelta(minutes=7)
    assert decided(client, "pay").outcome == "READY"
    export = ("audit", "export", "--database", url, "--kind", "approval", "--id", approval_id)
    [record] = json_lines(*export)
    assert record["approver"] == "user:owner" and record["chain"].startswith("admin-")
    assert record["chain"] in [c["chain"] for c in json_lines("audit", "verify", "--database", url)]


def test_suspend_and_resume(client, remote):
    admitd("suspend", "--tool", "read", *remote)
    assert decided(client, "read").reason == "SUSPENDED"
    admitd("resume", "--tool", "read", *remote)
    assert decided(client, "read").outcome == "READY"


def test_looking_leaves_no_trace(sidecar, remote, url):
    chains = query(url, "SELECT DISTINCT chain FROM audit ORDER BY 1")
    admitd("approvals", "list", *remote)
    [status] = json_lines("status", *remote)
    assert [each["id"] for each in status["fleet"]] == [(sidecar.state / "id").read_text()]
    assert query(url, "SELECT DISTINCT chain FROM audit ORDER BY 1") == chains


def test_a_snapshot_that_is_not_the_fleets_approves_nothing(client, url, tmp_path):
    approve = ("approvals", "approve", decided(client, "pay").approval_id, "--as", "user:owner")
    other = publish(tmp_path, {**REGISTRY, "name": "other"})
    assert "serves the registry other" in admitd(*approve, "--database", url, *other, code=1).output

    publish(tmp_path, REGISTRY)
    admitd("keygen", tmp_path / "k")
    key, old = tmp_path / "k.key", tmp_path / "old"
    admitd("build", tmp_path / "registry.json", "--key", key, "-o", old, "--sequence", 1)
    flags = ("--database", url, "--snapshot", old, "--trust")
    assert "give the current one" in admitd(*approve, *flags, tmp_path / "k.pub", code=1).output
    assert "was refused" in admitd(*approve, *flags, other[-1], code=1).output
    assert decided(client, "pay").outcome == "APPROVAL_REQUIRED"


def test_a_wrong_database_is_left_as_it_is(signed, database_url):
    output = admitd("status", "--database", database_url, *signed, code=1).output
    assert "no sidecar has set this database up" in output
    assert query(database_url, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'") == []


def test_a_flag_wins_over_a_variable(sidecar, remote, url, monkeypatch):
    assert "Missing --admin-socket" in admitd("status", code=2).output
    assert "needs --snapshot" in admitd("status", "--database", url, code=2).output
    assert "not both" in admitd("status", *remote, "--admin-socket", "x", code=2).output
    monkeypatch.setenv("ADMITD_ADMIN_SOCKET", sidecar.admin_socket)
    monkeypatch.setenv("ADMITD_DATABASE", url)
    assert not json_lines("status")[0]["id"].startswith("admin-")
    assert json_lines("status", *remote)[0]["id"].startswith("admin-")
