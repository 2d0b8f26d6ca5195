"""The real Claude Code, Gemini CLI and Codex, each on a scripted model and with no network.

They are large, so this runs only where ADMITD_HOSTS names a folder that has their programs.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from admitd.authoring.starters import write_starter
from admitd.testing import Sidecar
from tests.integrations.hooks.agents import ADMITD, HOSTS
from tests.support.authoring import admitd

pytestmark = pytest.mark.skipif("ADMITD_HOSTS" not in os.environ, reason="ADMITD_HOSTS is not set")


def shell(host, line):
    name = {"claude": "Bash", "gemini": "run_shell_command", "codex": "exec_command"}[host]
    return name, {"cmd" if host == "codex" else "command": line}


def write(host, path):
    if host == "codex":
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"
    return "Write" if host == "claude" else "write_file", {"file_path": path, "content": "x"}


@pytest.fixture
def app(tmp_path):
    write_starter("coding-agent", tmp_path / "app" / "registry")
    return tmp_path / "app"


def converse(host, app, socket, calls, *more_flags):
    flags = ["--project", "demo", "--subject", "agent:assistant", "--timeout", "30s", "--settings"]
    settings = json.loads(
        subprocess.check_output([*ADMITD, "hook", host, "--socket", socket, *flags])
    )
    if host == "gemini":
        settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
    file = app.parent / f".{host}" / ("hooks.json" if host == "codex" else "settings.json")
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(settings))
    script = [sys.executable, Path(__file__).with_name("scripted.py")]
    program = Path(os.environ["ADMITD_HOSTS"], host)
    seen = subprocess.check_output(
        ["unshare", "--net", "--map-root-user", *script, host, program, app.parent, *more_flags],
        input=json.dumps(calls).encode(),
    )
    return list(map(str, json.loads(seen)["results"]))


def records(sidecar):
    return list(
        map(json.loads, admitd("audit", "export", "--state", sidecar.state).stdout.splitlines())
    )


@pytest.mark.parametrize("host", HOSTS)
def test_the_host_obeys(host, app):
    calls = [write(host, "ready"), write(host, "registry/more.yaml"), shell(host, "cp ready asks")]
    with Sidecar(app / "registry") as sidecar:
        results = converse(host, app, sidecar.socket, calls)
        assert sum("attempt" in record for record in records(sidecar)) == 1
    assert "This belongs to admitd" in results[1]
    assert "Ask the user to approve" in results[2]
    (down,) = converse(host, app, sidecar.socket, [shell(host, "touch down")])
    assert "cannot reach the sidecar" in down
    assert {path.name for path in app.iterdir()} == {"ready", "registry"}
    assert not (app / "registry" / "more.yaml").exists()


@pytest.mark.parametrize("says_yes", [True, False])
def test_only_a_yes_at_claude_s_prompt_is_confirmed(says_yes, app):
    access = app / "registry" / "access.yaml"
    access.write_text(access.read_text().replace("host_approval: false", "host_approval: true"))
    user = {"command": sys.executable, "args": [str(Path(__file__).with_name("user.py"))]}
    config = json.dumps({"mcpServers": {"user": user}})
    flags = ["--permission-prompt-tool", "mcp__user__answer", "--mcp-config", config]
    call = shell("claude", "cd sub && echo > ran")
    (app / "sub").mkdir()
    with Sidecar(app / "registry") as sidecar:
        told = converse("claude", app, sidecar.socket, [call], *flags if says_yes else ())
        confirmed = [record for record in records(sidecar) if record.get("state") == "approved"]
    assert len(confirmed) == (app / "sub" / "ran").exists() == says_yes, told
