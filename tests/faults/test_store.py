"""A store that is full, read-only, corrupt or gone."""

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from admitd.contracts.errors import AdmitdError
from admitd.v1 import admission_pb2 as pb
from tests.support.authoring import admitd
from tests.support.decisions import limit, rule, tool
from tests.support.local import until
from tests.support.programs import absent, need
from tests.support.sidecars.connections import CALLER, request
from tests.support.sidecars.replies import verdict
from tests.support.sidecars.running import SignedSidecar
from tests.support.snapshots import signed

BULKY = {"text": "x" * 50_000}


def inside(sidecar):
    """The state folder, as the sidecar's mount namespace has it."""
    return Path(f"/proc/{sidecar.pid}/root{sidecar.state}")


def fill(folder):
    with contextlib.suppress(OSError), (folder / "ballast").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


@pytest.fixture
def mounting(tmp_path, monkeypatch):
    """Let sidecars start in a namespace of their own, after a `mount` on their state folder."""
    unshare = [need("unshare"), "--mount", "--map-root-user"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        absent("this user may not make a mount namespace")

    def mount(words, then=""):
        program = tmp_path / "admitd"
        program.write_text(
            f"#!/usr/bin/env -S {' '.join(unshare)} sh -e\n"
            'for word; do [ "$last" = --state ] && state=$word; last=$word; done\n'
            f'mkdir -p "$state"; mount {words} "$state"\n{then}\n'
            f'exec {sys.executable} -m admitd "$@"\n'
        )
        program.chmod(0o755)
        monkeypatch.setenv("ADMITD_BIN", str(program))

    return mount


def test_a_full_disk_denies_until_there_is_room(mounting, tmp_path):
    mounting("-t tmpfs -o size=4m,mode=700 tmpfs")
    with SignedSidecar(signed()) as sidecar:
        state = inside(sidecar)
        (state / "ballast").write_bytes(bytes(3 << 20))
        answers = [sidecar.connection.admit(BULKY) for _ in range(40)]
        # Not the last alone: emptying the write-ahead log can make room for one more.
        assert verdict(answers[0]) == "READY"
        assert "UNAVAILABLE" in map(verdict, answers)
        assert "disk is full" in sidecar.log()
        with contextlib.suppress(OSError):
            (state / "more").write_bytes(bytes(1 << 20))

        def is_down():  # a smaller write may still fit, and bring health back for a moment
            answers.append(sidecar.connection.admit())
            return verdict(answers[-1]) != "READY" and sidecar.connection.health() == "NOT_SERVING"

        while verdict(answer := sidecar.connection.admit()) == "READY":
            answers.append(answer)
        until(is_down)

        (state / "ballast").unlink()
        until(lambda: sidecar.connection.health() == "SERVING")
        answers.append(sidecar.connection.admit(BULKY))
        assert verdict(answers[-1]) == "READY"
        shutil.copytree(state, tmp_path / "state")
    assert "intact" in admitd("audit", "verify", "--state", tmp_path / "state").stdout
    export = admitd("audit", "export", "--state", tmp_path / "state").stdout
    assert all(each.id in export for each in answers if verdict(each) == "READY")


def test_a_snapshot_that_comes_when_the_disk_is_full_applies_and_is_stored_later(mounting):
    mounting("-t tmpfs -o size=2m,mode=700 tmpfs")
    many = [tool(f"other{n}", description=os.urandom(500).hex()) for n in range(100)]
    newer = signed(tool(), *many, rules=[rule("deny")], sequence=2)
    with SignedSidecar(signed()) as sidecar:
        assert sidecar.connection.verdict() == "READY"
        state = inside(sidecar)
        fill(state)
        sidecar.publish(newer)
        until(lambda: "without a stored copy" in sidecar.log())
        assert sidecar.connection.verdict() == "RULE"
        assert not (state / "last-good.snapshot").exists()
        assert '"sequence":2' in (state / "floor.json").read_text()
        (state / "ballast").unlink()
        until(lambda: "snapshot is stored now" in sidecar.log())
        assert (state / "last-good.snapshot").read_bytes() == newer


def test_a_full_disk_is_pruned_and_recovers_though_nobody_frees_it(mounting, tmp_path):
    mounting("-t tmpfs -o size=3m,mode=700 tmpfs")
    with SignedSidecar(signed(), "--audit-max-age", "3s") as sidecar:
        for _ in range(2):
            while (
                verdict(sidecar.connection.batch([request({"text": "x" * 900})] * 40)[0]) == "READY"
            ):
                pass
            fill(inside(sidecar))
            until(lambda: sidecar.connection.verdict(BULKY) == "READY")
            until(lambda: sidecar.connection.health() == "SERVING")
        assert "disk is full" in sidecar.log()
        os.kill(sidecar.pid, signal.SIGSTOP)
        shutil.copytree(inside(sidecar), tmp_path / "state")
        sidecar.kill()
    assert "intact" in admitd("audit", "verify", "--state", tmp_path / "state").stdout


def test_a_small_disk_that_holds_the_cap_never_fills(mounting):
    mounting("-t tmpfs -o size=8m,mode=700 tmpfs")
    with SignedSidecar(signed(), "--audit-max-size", "2MiB") as sidecar:
        for _ in range(600):
            decision = sidecar.connection.admit({"text": "x" * 20_000})
            assert verdict(decision) == "READY"
            sidecar.stub.Complete(pb.CompleteRequest(caller=CALLER, decision_id=decision.id))


def test_a_sidecar_that_starts_on_a_full_disk_can_prune(mounting, tmp_path):
    with SignedSidecar(signed()) as sidecar:
        sidecar.connection.batch([request(BULKY)] * 30)
        sidecar.stop()
        shutil.copytree(sidecar.state, tmp_path / "old")
    then = f'cp -a {tmp_path}/old/. "$state"; cat /dev/zero > "$state/ballast" 2> /dev/null || :'
    mounting("-t tmpfs -o size=4m,mode=700 tmpfs", then)
    with SignedSidecar(signed(), "--audit-max-size", "256KiB") as sidecar:
        until(lambda: sidecar.connection.verdict(BULKY) == "READY")


def test_without_file_descriptors_the_replies_the_log_and_the_spending_agree():
    with SignedSidecar(signed(limits=[limit(window="1h", max=10)])) as sidecar:
        assert sidecar.connection.verdict() == "READY"
        limits = resource.prlimit(sidecar.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(sidecar.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        answers = [sidecar.connection.admit() for _ in range(12)]
        resource.prlimit(sidecar.pid, resource.RLIMIT_NOFILE, limits)
        assert list(map(verdict, answers)) == ["READY"] * 9 + ["LIMIT"] * 3
        logged = sidecar.exported("--outcome", "ready")[1:]
        assert [each["id"] for each in logged] == [each.id for each in answers[:9]]


def test_while_no_file_can_be_written_not_even_the_log_nothing_is_spent():
    with SignedSidecar(
        signed(tool(), tool("pay", effect="external"), limits=[limit(tools=["t"])])
    ) as s:
        approval = s.connection.admit(tool="pay").approval_id
        s.approve(approval, "user:owner")
        _, most = resource.prlimit(s.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(s.pid, resource.RLIMIT_FSIZE, (0, most))
        calls = [request(), request(tool="pay")]
        assert list(map(verdict, s.connection.batch(calls))) == ["UNAVAILABLE"] * 2
        s.publish(signed(tool(), tool("pay", effect="external"), limits=[limit()], sequence=2))
        until(lambda: "cannot be stored" in s.status().sidecar.refused_cause)
        resource.prlimit(s.pid, resource.RLIMIT_FSIZE, (most, most))
        s.serves(2)
        assert s.connection.admit(tool="pay").approval_id == approval
        assert s.connection.verdict() == "LIMIT"


def test_a_read_only_state_folder_stops_the_start(mounting):
    with SignedSidecar(signed()) as sidecar:
        sidecar.stop()
        mounting('--bind -o ro "$state"')
        with pytest.raises(AdmitdError, match="Read-only file system") as caught:
            SignedSidecar(signed(), "--state", sidecar.state).__enter__()
    assert str(sidecar.state) in str(caught.value)
    assert "Traceback" not in str(caught.value)


@pytest.mark.parametrize("start", [0, 100, 4096])
def test_a_corrupt_store_is_named_and_left_as_it_is(start):
    with SignedSidecar(signed()) as sidecar:
        sidecar.connection.batch([request(BULKY)] * 4)
        sidecar.stop()
        store = sidecar.state / "state.db"
        whole = store.read_bytes()
        store.write_bytes(damaged := whole[:start] + b"\xa5" * (len(whole) - start))
        with pytest.raises(AdmitdError, match=r"state\.db failed: .*(not a database|malformed)"):
            sidecar.start()
        assert "Traceback" not in sidecar.log()
        assert store.read_bytes() == damaged
        assert "state.db" in sidecar.audit("verify", code=1).output


@pytest.mark.parametrize("name", ["state.db", "state.db-wal"])
def test_a_deleted_store_takes_no_more_decisions(name):
    with SignedSidecar(signed()) as sidecar:
        assert sidecar.connection.verdict() == "READY"
        (sidecar.state / name).unlink()
        assert sidecar.connection.verdict() == "UNAVAILABLE"
        assert name in sidecar.status().problem
        assert sidecar.connection.health() == "NOT_SERVING"


def test_a_store_that_is_overwritten_while_it_runs_takes_no_more_decisions():
    with SignedSidecar(signed(limits=[limit(window="1h")])) as sidecar:
        assert sidecar.connection.verdict() == "READY"
        sidecar.connection.batch([request(BULKY)] * 100)  # more than SQLite keeps in memory
        for name in ("state.db", "state.db-wal"):
            with (sidecar.state / name).open("r+b") as file:
                file.write(b"\xa5" * (sidecar.state / name).stat().st_size)
        assert {sidecar.connection.verdict() for _ in range(3)} == {"UNAVAILABLE"}
        assert "malformed" in sidecar.log()


@pytest.mark.parametrize("damage", ["header", "middle", "truncated"])
def test_damage_shows_in_health_though_no_call_meets_it(damage):
    with SignedSidecar(signed()) as sidecar:
        sidecar.connection.batch([request(BULKY)] * 10)
        sidecar.stop()
        sidecar.start()
        with (sidecar.state / "state.db").open("r+b") as file:
            if damage == "truncated":
                file.truncate(200_000)
            else:
                file.seek(0 if damage == "header" else 300_000)
                file.write(b"\xa5" * 20_000)
        until(lambda: sidecar.connection.health() == "NOT_SERVING")
        assert sidecar.connection.verdict() == "UNAVAILABLE"
        assert re.search(r"state\.db failed: .*malformed.* backup", sidecar.status().problem)

        sidecar.stop()
        for each in sidecar.state.glob("state.db*"):
            each.unlink()
        sidecar.start()
        assert sidecar.connection.verdict() == "READY"
