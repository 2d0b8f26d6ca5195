"""A real sidecar on a host whose clock is wrong. libfaketime leaves the monotonic clock alone."""

import json
import os
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from admitd import Caller, Client, ClientError, Output
from admitd.authoring.build import build_payload
from admitd.contracts.errors import AdmitdError
from admitd.snapshot.envelope import seal
from admitd.snapshot.keys import generate_key, public_pem
from admitd.state import clock
from admitd.testing import Sidecar
from tests.deploy.roots import run
from tests.support.local import until
from tests.support.programs import absent

MINUTE, HOUR, DAY, YEAR = 60, 3600, 86_400, 365 * 86_400
NOW = 1_830_000_000  # late in 2027
SWEEP_SECONDS = 7  # a sweep runs every 5
KEY = generate_key()
REGISTRY = {
    "name": "edge",
    "tools": [
        {"name": name, "version": "1.0.0", "effect": effect, "input_schema": {"type": "object"}}
        for name, effect in [("look", "read"), ("pay", "read"), ("open", "write")]
    ],
    "roles": {"all": {"level": "admin", "permissions": ["tool.call:*", "approve:*"]}},
    "projects": {"farm": {"bindings": {"agent:a": "all", "user:owner": "all"}}},
    "limits": [{"id": "daily", "tools": ["pay"], "per": "subject", "window": "1d", "max": 1}],
}


class Board:
    def __init__(self, folder):
        self._folder, self.snapshot = folder, folder / "registry.snapshot"
        (folder / "registry.json").write_text(json.dumps(REGISTRY))
        (folder / "release.pub").write_bytes(public_pem(KEY.public_key()))
        self.sidecar = Sidecar(flags=["--snapshot", self.snapshot, "--trust", folder])
        caller = Caller("farm", "agent:a")
        self.client = Client(caller, socket=self.sidecar.socket, timeout=60)

    def publish(self, sequence=1, expires=NOW + 30 * DAY):
        sources = [self._folder / "registry.json"]
        built = build_payload(sources, sequence=sequence, expires_ms=expires and expires * 1000)
        self.snapshot.write_bytes(seal(built.payload, [KEY]))

    def set_time(self, seconds):
        (self._folder / "time.new").write_text(f"{seconds - time.time():+.0f}\n")
        (self._folder / "time.new").replace(self._folder / "time")

    def boot(self, seconds):
        """Cut the power, and start with the clock at `seconds`."""
        self.sidecar.kill()
        self.set_time(seconds)
        self.sidecar.start(wait=False)
        return self.outcome("look")

    def outcome(self, tool):
        decision = self.client.admit(tool)
        return decision.reason or decision.outcome.name

    def admitd(self, *words):
        return run(sys.executable, "-m", "admitd", *words)

    def reset_clock(self):
        socket = self.sidecar.admin_socket
        self.admitd("reset", "clock", "--as", "user:owner", "--admin-socket", socket)

    def records(self):
        assert "intact" in self.admitd("audit", "verify", "--state", self.sidecar.state)
        lines = self.admitd("audit", "export", "--state", self.sidecar.state).splitlines()
        return [json.loads(line) for line in lines]


@pytest.fixture
def board(tmp_path, monkeypatch):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    settings = [
        f"LD_PRELOAD={library or absent('libfaketime is not installed')}",
        f"FAKETIME_TIMESTAMP_FILE={tmp_path / 'time'}",
        "FAKETIME_NO_CACHE=1",
        "FAKETIME_DONT_FAKE_MONOTONIC=1",
        "FAKETIME_FORCE_MONOTONIC_FIX=0",
        "NO_FAKE_STAT=1",
    ]
    program = tmp_path / "admitd"
    command = shlex.join(["env", *settings, sys.executable, "-m", "admitd"])
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setitem(os.environ, "ADMITD_BIN", str(program))
    board = Board(tmp_path)
    board.publish()
    yield board
    board.client.close()
    board.sidecar.close()


def test_a_first_boot_in_1970_and_then_the_right_time(board):
    assert board.boot(10) == "READY"
    assert "clock is not set" in board.sidecar.log()
    approval = board.client.admit("open").approval_id
    board.sidecar.approve(approval, "user:owner")
    running = board.client.admit("look")
    with board.client.hold(running):
        board.set_time(NOW)
        time.sleep(SWEEP_SECONDS)
        assert board.client.complete(running, Output("seen")).result.text == "seen"
    assert board.outcome("open") == "APPROVAL_REQUIRED"
    times = [each["time"] for each in board.records()]
    assert times == sorted(times)
    assert (times[0][:4], times[-1][:4]) == ("1970", "2027")


def test_a_boot_in_1970_revives_nothing(board):
    assert board.boot(NOW) == "READY"
    assert [board.outcome("pay") for _ in range(2)] == ["READY", "LIMIT"]
    assert board.boot(10) == "READY"
    assert board.outcome("pay") == "LIMIT"
    assert "is behind" in board.sidecar.log()
    board.publish(2, expires=NOW - DAY)
    until(lambda: "it expired" in board.sidecar.log())
    assert all(each["time"].startswith("2027") for each in board.records())


def test_a_snapshot_that_was_refused_as_expired_stays_refused(board):
    assert board.boot(NOW + 31 * DAY) == "UNAVAILABLE"
    assert board.boot(10) == "UNAVAILABLE"


def test_weeks_without_a_source_end_only_with_the_snapshots_expiry(board):
    assert board.boot(NOW) == "READY"
    board.snapshot.unlink()
    assert board.boot(NOW + 29 * DAY) == "READY"
    board.set_time(NOW + 31 * DAY)
    assert board.outcome("look") == "UNAVAILABLE"
    until(lambda: "snapshot expired" in board.sidecar.log())
    board.set_time(NOW)
    assert board.outcome("look") == "UNAVAILABLE"
    assert board.boot(NOW) == "UNAVAILABLE"
    board.publish(2, expires=NOW + 60 * DAY)
    until(lambda: board.outcome("look") == "READY")


def test_a_wrong_jump_forward_loses_nothing_and_can_be_reset(board):
    assert board.boot(NOW) == "READY"
    assert board.outcome("pay") == "READY"
    board.snapshot.unlink()
    board.set_time(NOW + 70 * YEAR)
    until(lambda: "snapshot expired" in board.sidecar.log())
    assert board.boot(NOW + 70 * YEAR + MINUTE) == "UNAVAILABLE"
    time.sleep(SWEEP_SECONDS)
    board.set_time(NOW + HOUR)
    assert board.outcome("look") == "UNAVAILABLE"
    board.reset_clock()
    assert (board.outcome("look"), board.outcome("pay")) == ("READY", "LIMIT")
    assert board.boot(NOW + HOUR) == "READY"
    records = board.records()
    assert records[0]["seq"] == 1
    assert [each["actor"] for each in records if each["kind"] == "clock_reset"] == ["user:owner"]


def test_a_reset_ends_what_was_granted_in_the_future(board):
    board.publish(expires=None)
    assert board.boot(NOW + 70 * YEAR) == "READY"
    board.sidecar.approve(board.client.admit("open").approval_id, "user:owner")
    unused = board.client.admit("pay")
    board.set_time(NOW)
    board.reset_clock()
    assert (board.outcome("open"), board.outcome("pay")) == ("APPROVAL_REQUIRED", "LIMIT")
    with pytest.raises(ClientError), board.client.hold(unused):
        pass
    board.set_time(NOW + DAY + MINUTE)
    assert board.outcome("pay") == "READY"


def test_a_jump_back_cuts_no_wait_short(board):
    assert board.boot(NOW) == "READY"
    approval = board.client.admit("open").approval_id
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(board.client.wait_approval, approval, wait=60)
        board.set_time(NOW - YEAR)
        until(lambda: "is behind" in board.sidecar.log())
        board.sidecar.approve(approval, "user:owner")
        assert waiting.result().state == "APPROVED"
    assert board.outcome("open") == "READY"


@pytest.fixture
def hands(monkeypatch):
    """The host's two clocks, in seconds."""
    hands = {"wall": NOW, "monotonic": 5}
    monkeypatch.setattr(clock, "wall_ms", lambda: hands["wall"] * 1000)
    monkeypatch.setattr(clock, "_monotonic_ms", lambda: hands["monotonic"] * 1000)
    return hands


@pytest.mark.parametrize(("host_is_put_back", "doubt"), [(False, 0), (True, YEAR)])
def test_a_jump_is_believed_once_the_host_has_kept_to_it_for_a_day(hands, host_is_put_back, doubt):
    kept = clock.Clock()
    hands["wall"] += YEAR
    assert kept.doubt_ms() == YEAR * 1000
    hands["wall"] += DAY - host_is_put_back * YEAR
    hands["monotonic"] += DAY
    assert (kept.now_ms(), kept.doubt_ms()) == ((NOW + YEAR + DAY) * 1000, doubt * 1000)


def test_a_reset_while_the_host_is_still_wrong_keeps_the_doubt(hands):
    kept = clock.Clock()
    hands["wall"] += YEAR
    kept.now_ms()
    kept.reset()
    assert kept.doubt_ms() == YEAR * 1000
    hands["wall"] -= YEAR
    kept.reset()
    assert (kept.now_ms(), kept.doubt_ms()) == (NOW * 1000, 0)


@pytest.mark.parametrize(("off", "doubt"), [(16 * HOUR, 0), (YEAR, YEAR)])
def test_a_night_switched_off_is_no_jump(hands, tmp_path, off, doubt):
    clock.Clock(tmp_path / "clock").save()
    hands["wall"] += off
    assert clock.Clock(tmp_path / "clock").doubt_ms() == doubt * 1000


@pytest.mark.parametrize("content", [b"", b"\0" * 13, b"9" * 30, b"1 2"])
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "clock").write_bytes(content)
    with pytest.raises(AdmitdError, match="clock is damaged"):
        clock.Clock(tmp_path / "clock")
