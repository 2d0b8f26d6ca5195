"""The installed package on a host of its own, with no network and no checkout."""

import json
import os
import re
import shlex
import socket
from collections import defaultdict

import pytest

from admitd import Caller, Client
from tests.deploy.roots import CHECKOUT, PYTHON, Root, children, run, started
from tests.support.local import until
from tests.support.programs import absent, need

MAX_INSTALL_MB, MAX_PACKAGES, MAX_MODULES = 200, 33, 600
UNIT_FOLDER = CHECKOUT / "examples/systemd"
ADMITD, USER = "/opt/admitd/bin/admitd", (990, 990)
AUTHOR = f"""
    {ADMITD} init registry
    {ADMITD} keygen release
    {ADMITD} build registry --key release.key -o registry.snapshot
    mkdir trust && mv release.pub trust && chmod -R a+rX registry.snapshot trust
"""
CALLS = [
    ("read_file", {"path": "/workspace/a"}, "READY"),
    ("read_file", {"path": "/srv/a"}, "DENIED"),
    ("write_file", {"path": "/workspace/a", "content": ""}, "APPROVAL_REQUIRED"),
]


def unit():
    settings = defaultdict(list)
    for name, value in re.findall(r"(?m)^(\w+)=(.*)", (UNIT_FOLDER / "admitd.service").read_text()):
        settings[name].append(value)
    return settings


class Service:
    """The unit's command, variables, umask and folders, set up as systemd would."""

    def __init__(self, root, folder):
        self._root, self._folder, settings = root, folder, unit()
        (folder / "etc").mkdir()
        root.shell(AUTHOR, mounts=[(folder / "etc", "/etc/admitd", "rw")], cwd="/etc/admitd")
        self._mounts = [(folder / "etc", "/etc/admitd", "ro")]
        for kind, parent in (("State", "/var/lib"), ("Runtime", "/run")):
            [name], [mode] = settings[f"{kind}Directory"], settings[f"{kind}DirectoryMode"]
            (folder / kind).mkdir(int(mode, 8))
            os.chown(folder / kind, *USER)
            self._mounts.append((folder / kind, f"{parent}/{name}", "rw"))
        self._env = dict(each.split("=", 1) for each in settings["Environment"])
        self._words = ["sh", "-c", f'umask {settings["UMask"][0]}; exec "$@"', "sh"]
        self._start = shlex.split(settings["ExecStart"][0])
        self.runtime = folder / "Runtime"

    def start(self, *wrapper, **env):
        words = *self._words, *wrapper, *self._start
        command = self._root.command(*words, user=USER, mounts=self._mounts, env=self._env | env)
        return started(command, self._folder / "log")

    def run(self, *command, user=USER):
        return self._root.run(*command, user=user, mounts=self._mounts, env=self._env)

    def make_calls(self):
        caller = Caller("demo", "agent:assistant")
        with Client(caller, socket=self.runtime / "agent.sock", timeout=60) as client:
            for tool, arguments, outcome in CALLS:
                assert client.admit(tool, arguments).outcome.name == outcome
            assert client.search_tools("read")
            assert client.admit(*CALLS[0][:2], want_receipt=True).receipt


def system_calls(names):
    found = set()
    for name in names:
        if name.startswith("@"):
            listed = run(need("systemd-analyze"), "syscall-filter", name).splitlines()[1:]
            found |= system_calls(each.strip() for each in listed if "#" not in each)
        else:
            found.add(name)
    return found


def test_systemd_accepts_the_unit_and_rates_it_safe(host):
    need("systemd-analyze")
    path = "/etc/systemd/system/admitd.service"
    mounts = [(UNIT_FOLDER / "admitd.service", path, "ro")]
    network = [(UNIT_FOLDER / "network.conf", f"{path}.d/network.conf", "ro")]
    for each, exposure in ((mounts, 10), (mounts + network, 20)):  # of 100
        assert host.shell(f"systemd-analyze verify {path} 2>&1", mounts=each) == ""
        rate = f"systemd-analyze security --offline=true --threshold={exposure} {path}"
        print(host.shell(rate, mounts=each).splitlines()[-1])


def test_the_unit_notifies_and_needs_nothing_that_it_forbids(host, short_dir):
    service = Service(host, short_dir)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(service.runtime / "notify"))
        (service.runtime / "notify").chmod(0o666)
        manager.settimeout(120)

        def expect(line):
            while line not in manager.recv(4096).decode().splitlines():
                pass

        trace = need("strace"), "--follow-forks", "--output=/run/admitd/trace"
        env = {"NOTIFY_SOCKET": "/run/admitd/notify", "WATCHDOG_USEC": "60000000"}
        with service.start(*trace, **env) as process:
            expect("READY=1")
            assert (service.runtime / "agent.sock").is_socket()
            expect("WATCHDOG=1")
            service.make_calls()
            can_use = (
                "for s in /run/admitd/*.sock /var/lib/admitd; do [ -w $s ] && echo $s; done; :"
            )
            in_group = service.run("sh", "-c", can_use, user=(1000, 1000, USER[1]))
            assert in_group.split() == ["/run/admitd/agent.sock", "/run/admitd/agent.twin.sock"]
            assert service.run("sh", "-c", can_use, user=(1000, 1000)) == ""
            assert process.stop(children(process.pid)[0]) == 0
            expect("STOPPING=1")

    allowed = set()
    for line in unit()["SystemCallFilter"]:
        named = system_calls(line.lstrip("~").split())
        allowed = allowed - named if line.startswith("~") else allowed | named
    text = (service.runtime / "trace").read_text()
    used = set(re.findall(r"(?m)^\d+ +(\w+)\(", text))
    assert "fsync" in used
    assert used - allowed == set()
    assert re.findall(r"mprotect.*PROT_EXEC.*|.*PROT_WRITE\|PROT_EXEC.*", text) == []


def test_serve_loads_few_modules(host, short_dir):
    service = Service(host, short_dir)
    with service.start(PYTHONVERBOSE="1") as process:
        until(lambda: process.assert_running() or "listening" in process.log())
        service.make_calls()
        loaded = set(re.findall(r"(?m)^import '([\w.]+)'", process.log()))
    print(f"{len(loaded)} modules")
    assert "admitd.engine.admitter" in loaded
    assert len(loaded) <= MAX_MODULES
    unwanted = r"admitd\.(authoring|console|integrations)|(jsonschema|yaml|prometheus_client)\b"
    assert sorted(name for name in loaded if re.match(unwanted, name)) == []


def test_the_base_install_is_small(host):
    folder = host / "/opt/admitd"
    files = [path for path in folder.rglob("*") if not path.is_symlink() and path.is_file()]
    megabytes = sum(path.stat().st_size for path in files) / 1e6
    packages = len(list(folder.rglob("site-packages/*.dist-info")))
    print(f"{megabytes:.0f} MB in {packages} packages")
    assert 0 < megabytes <= MAX_INSTALL_MB
    assert 0 < packages <= MAX_PACKAGES


def test_grpcurl_needs_no_proto_file(host, short_dir):
    service, grpcurl = Service(host, short_dir), [need("grpcurl"), "-plaintext"]
    address = f"unix://{service.runtime}/agent.sock"
    with service.start() as process:
        until(lambda: process.assert_running() or "listening" in process.log())
        assert "admitd.v1.AdmissionService" in run(*grpcurl, address, "list").split()
        caller = {"project": "demo", "subject": "agent:assistant", "session": "s"}
        for tool, arguments, outcome in CALLS:
            request = json.dumps(
                {"caller": caller, "tool": tool, "arguments_json": json.dumps(arguments)}
            )
            reply = run(*grpcurl, "-d", request, address, "admitd.v1.AdmissionService/Admit")
            assert json.loads(reply)["decision"]["outcome"] == f"OUTCOME_{outcome}"


def test_an_install_from_git_does_the_main_job(wheels, tmp_path, short_dir):
    if not (CHECKOUT / ".git").is_dir():
        absent("this is not a git clone")
    need("git")
    root = Root.new(tmp_path / "root")
    root.shell(
        "git config --file /tmp/.gitconfig safe.directory '*'\n"
        "python -m venv --without-pip /opt/admitd\n"
        "python -m pip --python /opt/admitd/bin/python install --no-compile git+file:///clone",
        mounts=[(wheels, "/wheels", "ro"), (CHECKOUT / ".git", "/clone/.git", "ro")],
        env={"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/wheels"},
    )
    service = Service(root, short_dir)
    with service.start() as process:
        service.make_calls()
        assert process.stop() == 0
    assert "intact" in service.run(ADMITD, "audit", "verify")


@pytest.mark.parametrize("python", ["3.11", "3.13"])
def test_every_dependency_has_an_arm64_wheel(python):
    resolved = run(
        *(need("uv"), "pip", "compile", "--native-tls", "--python", PYTHON, "--extra=postgres"),
        *("--only-binary=:all:", "--python-platform=aarch64-manylinux_2_28"),
        *(f"--python-version={python}", CHECKOUT / "pyproject.toml"),
    )
    assert {"grpcio", "cel-expr-python", "psycopg-binary"} <= set(
        re.findall(r"(?m)^(.+)==", resolved)
    )
