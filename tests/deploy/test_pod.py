"""The Dockerfile's result, run with the manifests' own arguments, users and mounts."""

import json
import subprocess
from pathlib import Path

import pytest

from admitd.authoring.build import build_payload
from admitd.snapshot.envelope import seal
from admitd.snapshot.keys import generate_key, public_pem
from tests.deploy.manifests import Pod
from tests.deploy.roots import CHECKOUT, run
from tests.support.local import until
from tests.support.programs import absent, need

NODE_CLIENT = CHECKOUT / "clients/node"
KEY = generate_key()


def publish(pod, folder, sequence=1):
    payload = build_payload([NODE_CLIENT / "example/registry"], sequence=sequence).payload
    (folder / "registry.snapshot").write_bytes(seal(payload, [KEY], compress=True))
    pod.set_config_map("admitd-snapshot", folder / "registry.snapshot")


def start(pod, folder, probe="startupProbe"):
    (folder / "release.pub").write_bytes(public_pem(KEY.public_key()))
    pod.set_config_map("admitd-trust", folder / "release.pub")
    process = pod.start("admitd")
    pod.wait_for(probe, process)
    return process


def run_agent(pod):
    if not (NODE_CLIENT / "dist/example/agent.js").exists():
        absent("the Node client is not built")
    files = [(Path(need("node")).resolve(), "/opt/node", "ro"), (NODE_CLIENT, "/opt/agent", "ro")]
    output = run(
        *pod.command("agent", "/opt/node", "/opt/agent/dist/example/agent.js", files=files)
    )
    assert [line.split(":")[0] for line in output.splitlines()] == ["ok", "denied", "denied"]


def decisions(text):
    records = map(json.loads, text.splitlines())
    return [each["outcome"] for each in records if each["kind"] == "decision"]


@pytest.fixture(scope="module")
def pod(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pod")
    with Pod("base", image, folder) as pod:
        publish(pod, folder)
        start(pod, folder)
        yield pod


def test_the_node_agent_is_served(pod):
    run_agent(pod)
    assert pod.probe("readinessProbe") == pod.probe("livenessProbe") == 200
    assert pod.get("metrics", "/metrics") == 200
    assert pod.get("health", "/metrics") == 404


def test_the_sidecar_can_write_only_to_its_volumes(pod):
    others = "-regex '/\\(proc\\|dev\\|usr\\|lib\\|bin\\)'"  # this machine's, and slow to search
    script = f"id -u; find / \\( {others} -o ! -type l -writable -print \\) -prune 2>/dev/null; :"
    user, *writable = run(*pod.command("admitd", "sh", "-c", script)).split()
    assert (user, sorted(writable)) == ("65532", ["/run/admitd", "/tmp", "/var/lib/admitd"])


def test_the_agent_sees_no_admin_socket_key_or_state(pod):
    names = "-name admin.sock -o -name '*.key' -o -name release.pub -o -name state.db"
    script = f"find /etc /run /tmp /var {names} 2>/dev/null; true"
    assert len(run(*pod.command("admitd", "sh", "-c", script)).split()) == 6
    assert run(*pod.command("agent", "sh", "-c", script)) == ""


def test_the_agent_cannot_replace_the_socket(pod):
    command = pod.command("agent", "rm", "-f", "/run/admitd/agent.sock")
    assert "Read-only file system" in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_changed_config_map_is_picked_up(pod, tmp_path):
    publish(pod, tmp_path, sequence=4711)
    until(lambda: "4711" in run(*pod.command("admitd", "admitd", "status")))


def test_the_image_runs_alone_as_its_own_user_and_compiles_nothing(image):
    user = image.settings["USER"]
    command = image.command("admitd", "serve", "--help", user=user, env={"PYTHONVERBOSE": "1"})
    told = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = [line.strip("'") for line in told if line.startswith("# code object from")]
    assert user[0] != 0
    assert len(loaded) > 200
    assert [line for line in loaded if not line.endswith(".pyc")] == []
    assert not (image / "/src").exists()


def test_without_a_snapshot_it_is_alive_but_holds_the_agent_back(image, tmp_path):
    with Pod("base", image, tmp_path) as pod:
        process = start(pod, tmp_path, "livenessProbe")
        assert pod.probe("startupProbe") == pod.probe("readinessProbe") == 503
        publish(pod, tmp_path)
        pod.wait_for("startupProbe", process)
        assert process.stop() == 0  # as process 1, which has no default action for SIGTERM


def test_the_shipped_audit_log_is_whole(image, tmp_path):
    with Pod("audit-log", image, tmp_path) as pod:
        publish(pod, tmp_path)
        start(pod, tmp_path)
        shipper = pod.start("audit-log")
        until(lambda: shipper.assert_running() or shipper.log())
        run_agent(pod)
        shipper.stop()
        assert decisions(shipper.log()) == ["READY", "DENIED", "DENIED"]
        copy = [(tmp_path / "audit-log.log", "/opt/shipped", "ro")]
        verify = ("admitd", "audit", "verify", "--file", "/opt/shipped")
        assert "intact" in run(*pod.command("admitd", *verify, files=copy))


def test_with_postgresql_the_log_outlives_the_pod(image, tmp_path, database_url):
    secrets = {"admitd-database": {"url": database_url}}
    with Pod("postgres", image, tmp_path, secrets) as pod:
        publish(pod, tmp_path)
        start(pod, tmp_path)
        run_agent(pod)
    export = ("admitd", "audit", "export", "--database", database_url)
    log = image.run(*export, user=image.settings["USER"], network=True)
    assert decisions(log) == ["READY", "DENIED", "DENIED"]
