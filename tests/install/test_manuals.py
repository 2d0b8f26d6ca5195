"""Installs each package into a project beside a fresh clone, and runs its manual's examples there.

The files in `programs/` give the examples what they leave out, and print what they did.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from admitd import Caller, Client
from admitd.testing import Sidecar
from tests.install.manuals import Manual
from tests.support.data import ROOT
from tests.support.programs import absent, need

REGISTRY = Path(__file__).with_name("registry.yaml")
ORDER = '{"order":7}'


def run(folder, *command, **variables):
    env = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The packages' sources, with nothing built."""
    folder = tmp_path_factory.mktemp("user") / "admitd"
    built = shutil.ignore_patterns("node_modules", "dist", "target", "bin", "*.tgz", "__pycache__")
    for name in ("clients", "docs", "sidecar"):
        shutil.copytree(ROOT / name, folder / name, ignore=built)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    yield folder
    shutil.rmtree(folder.parent)


@pytest.fixture(scope="module")
def installed(clone):
    """The programs of an environment that holds the wheel with no extras, and pytest."""
    uv, home = (need("uv"), "--native-tls"), clone.parent
    run(home, *uv, "build", "--wheel", "--python", sys.executable, "--out-dir", "wheels", clone)
    run(home, *uv, "venv", "--python", sys.executable, "venv")
    run(home, *uv, "pip", "install", "--python", "venv", *home.glob("wheels/*.whl"), "pytest")
    return home / "venv" / "bin"


@pytest.fixture(scope="module")
def sidecar(installed):
    """The installed sidecar, named in the environment as the manuals expect."""
    with pytest.MonkeyPatch.context() as patch, TemporaryDirectory(prefix="admitd-") as short:
        pinned = f"{short}/pinned.sock"
        patch.setenv("ADMITD_BIN", str(installed / "admitd"))
        flags = ["--receipt-lifetime", "10m", "--socket", f"{pinned}=shop/agent:support"]
        with Sidecar(REGISTRY, flags=flags) as sidecar, Client(Caller(), socket=pinned) as client:
            patch.setenv("ADMITD_SOCKET", sidecar.socket)
            patch.setenv("JWKS", (sidecar.state / "receipt.jwks.json").read_text())
            patch.setenv("ORDER", ORDER)
            for audience in ("refund", "payments"):
                ready = client.admit("refund", ORDER, want_receipt=True, receipt_audience=audience)
                patch.setenv(f"RECEIPT_{audience.upper()}", ready.receipt)
            yield sidecar


@pytest.fixture
def project(clone, sidecar, request):
    folder = clone.with_name(request.node.name.removeprefix("test_"))
    for name in ("registry", "testdata/registry", "used"):
        (folder / name).mkdir(parents=True)
    for name in ("registry", "testdata/registry"):
        shutil.copy(REGISTRY, folder / name)
    (folder / "todo.txt").write_text("Buy milk.")
    (folder / "harmless").symlink_to(".env")
    return folder


def test_python(clone, project, installed):
    Manual(clone / "docs/python.md").write_programs("python", project, "main.py", "test_main.py")
    assert run(project, installed / "python", "main.py") == [
        " Buy milk.",
        "link: No secrets.",
        "the text of todo.txt",
        "receipt: accepted once",
    ]
    # With no ADMITD_BIN, the helper has to find the installation that it came from.
    assert "1 passed" in run(project, installed / "pytest", "-q", ADMITD_BIN="")[-1]


def test_node(clone, project):
    need("npm")
    manual, source = Manual(clone / "clients/node/README.md"), clone / "clients/node"
    (project / "package.json").write_text('{"type": "module"}')
    quick = {"npm_config_prefer_offline": "true", "npm_config_audit": "false"}
    run(project, "sh", "-ec", manual.first("sh"), **quick)
    # The frameworks are large, and `npm ci` has just put them in the clone.
    for name in ("ai", "@openai", "@modelcontextprotocol"):
        (project / "node_modules" / name).symlink_to(source / "node_modules" / name)
    programs = ("main.ts", "testing.ts", "vercel.ts", "agents.ts", "mcp.ts")
    manual.write_programs("ts", project, *programs)
    options = ("--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node")
    types = ("--typeRoots", source / "node_modules/@types")
    run(project, source / "node_modules/.bin/tsc", *options, *types, *programs)

    assert run(project, "node", "main.js") == [
        " Saved plan.",
        "link: No secrets.",
        "read: Buy milk.",
        "receipt: refunded order 7",
    ]
    again = subprocess.run(["node", "main.js"], cwd=project, capture_output=True, text=True)
    assert "EEXIST" in again.stderr
    assert "refunded" not in again.stdout
    assert run(project, "node", "testing.js") == ["denied"]
    assert run(project, "node", "mcp.js") == ["weather: Signed."]
    for program in ("vercel.js", "agents.js"):
        assert run(project, node22(), program) == ["weather"]


def node22():
    """NODE22 is a program or its prefix, as in the Node client's Makefile."""
    given = os.environ.get("NODE22", "node")
    program = shutil.which(f"{given}/bin/node") or need(given)
    if int(run(ROOT, program, "-p", "parseInt(process.versions.node)")[0]) < 22:
        absent("the agent frameworks need Node 22: set NODE22")
    return program


def test_go(clone, project):
    need("go")
    manual = Manual(clone / "clients/go/README.md")
    manual.write_programs("go", project, "main_test.go")
    run(project, "go", "mod", "init", "example.test/agent")
    run(project, "sh", "-ec", manual.first("sh"))
    assert run(project, "go", "test", "-vet=off")[:-2] == [
        "A1 has shipped",
        "link: No secrets.",
        'run read_file with {"path":"todo.txt"}',
        "receipt: <nil> true",
        "weather: Signed.",
        "A2 has shipped",
    ]


def test_rust(clone, project):
    need("cargo")
    manual, crate = Manual(clone / "clients/rust/README.md"), clone / "clients/rust"
    (project / "examples").mkdir()
    manual.write_programs("rust", project / "examples", "manual.rs")
    # The crate's own versions, features and profile let cargo reuse what `make build` compiled.
    own = (crate / "Cargo.toml").read_text()
    same = own[own.index("[dev-dependencies]") : own.index("[lints")]
    package = '[package]\nname = "agent"\nedition = "2024"\n'
    (project / "Cargo.toml").write_text("\n".join([package, manual.first("toml"), same]))
    shutil.copy(crate / "Cargo.lock", project)
    target = ROOT / "clients/rust/target"
    command = ("cargo", "run", "--example", "manual", "--target-dir", target)
    assert run(project, *command, "--config", "profile.dev.package.admitd.incremental=false") == [
        "None: Written.",
        'run read_file with {"path":"todo.txt"}',
        "tell the model: No secrets.",
        "receipt: the receipt was used before",
        "weather: Signed.",
    ]
    assert (project / "notes.txt").read_text() == "hi"
