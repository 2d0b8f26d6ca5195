"""A store that is full, read-only, corrupt or gone."""

import contextlib
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from admitd.contracts.errors import AdmitdError
from tests.support.authoring import admitd
from tests.support.decisions import limit, tool
from tests.support.local import until
from tests.support.programs import absent, need
from tests.support.served import Served, request, verdict
from tests.support.snapshots import signed

BULKY = {"text": "x" * 50_000}


@pytest.fixture
def mounting(tmp_path, monkeypatch):
    """Let sidecars start in a namespace of their own, after a `mount` on their state folder."""
    unshare = [need("unshare"), "--mount", "--map-root-user"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        absent("this user may not make a mount namespace")

    def mount(words):
        program = tmp_path / "admitd"
        program.write_text(
            f"#!/usr/bin/env -S {' '.join(unshare)} sh -e\n"
            'for word; do [ "$last" = --state ] && state=$word; last=$word; done\n'
            f'mkdir -p "$state"; mount {words} "$state"\n'
            f'exec {sys.executable} -m admitd "$@"\n'
        )
        program.chmod(0o755)
        monkeypatch.setenv("ADMITD_BIN", str(program))

    return mount


def test_a_full_disk_denies_until_there_is_room(mounting, tmp_path):
    mounting("-t tmpfs -o size=4m,mode=700 tmpfs")
    with Served(signed()) as sidecar:
        state = Path(f"/proc/{sidecar.pid}/root{sidecar.state}")
        (state / "ballast").write_bytes(bytes(3 << 20))
        answers = [sidecar.line.admit(BULKY) for _ in range(40)]
        assert (verdict(answers[0]), verdict(answers[-1])) == ("READY", "UNAVAILABLE")
        assert "disk is full" in sidecar.log()
        with contextlib.suppress(OSError):
            (state / "more").write_bytes(bytes(1 << 20))
        until(lambda: answers.append(sidecar.line.admit()) or verdict(answers[-1]) != "READY")
        assert sidecar.line.health() == "NOT_SERVING"

        (state / "ballast").unlink()
        until(lambda: sidecar.line.health() == "SERVING")
        answers.append(sidecar.line.admit(BULKY))
        assert verdict(answers[-1]) == "READY"
        shutil.copytree(state, tmp_path / "state")
    assert "intact" in admitd("audit", "verify", "--state", tmp_path / "state").stdout
    export = admitd("audit", "export", "--state", tmp_path / "state").stdout
    assert all(each.id in export for each in answers if verdict(each) == "READY")


def test_while_no_file_can_be_written_not_even_the_log_nothing_is_spent():
    with Served(signed(tool(), tool("pay", effect="external"), limits=[limit(tools=["t"])])) as s:
        approval = s.line.admit(tool="pay").approval_id
        s.approve(approval, "user:owner")
        _, most = resource.prlimit(s.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(s.pid, resource.RLIMIT_FSIZE, (0, most))
        calls = [request(), request(tool="pay")]
        assert list(map(verdict, s.line.batch(calls))) == ["UNAVAILABLE"] * 2
        s.publish(signed(tool(), tool("pay", effect="external"), limits=[limit()], sequence=2))
        until(lambda: "cannot be stored" in s.status().sidecar.refused_cause)
        resource.prlimit(s.pid, resource.RLIMIT_FSIZE, (most, most))
        s.serves(2)
        assert s.line.admit(tool="pay").approval_id == approval
        assert s.line.verdict() == "LIMIT"


def test_a_read_only_state_folder_stops_the_start(mounting):
    with Served(signed()) as sidecar:
        sidecar.stop()
        mounting('--bind -o ro "$state"')
        with pytest.raises(AdmitdError, match="Read-only file system") as caught:
            Served(signed(), "--state", sidecar.state).__enter__()
    assert str(sidecar.state) in str(caught.value)
    assert "Traceback" not in str(caught.value)


@pytest.mark.parametrize("start", [0, 100, 4096])
def test_a_corrupt_store_is_named_and_left_as_it_is(start):
    with Served(signed()) as sidecar:
        sidecar.line.batch([request(BULKY)] * 4)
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
    with Served(signed()) as sidecar:
        assert sidecar.line.verdict() == "READY"
        (sidecar.state / name).unlink()
        assert sidecar.line.verdict() == "UNAVAILABLE"
        assert name in sidecar.status().problem
        assert sidecar.line.health() == "NOT_SERVING"


def test_a_store_that_is_overwritten_while_it_runs_takes_no_more_decisions():
    with Served(signed(limits=[limit(window="1h")])) as sidecar:
        assert sidecar.line.verdict() == "READY"
        sidecar.line.batch([request(BULKY)] * 100)  # more than SQLite keeps in memory
        for name in ("state.db", "state.db-wal"):
            with (sidecar.state / name).open("r+b") as file:
                file.write(b"\xa5" * (sidecar.state / name).stat().st_size)
        assert {sidecar.line.verdict() for _ in range(3)} == {"UNAVAILABLE"}
        assert "malformed" in sidecar.log()
