"""The worked policies pass their own tests, on the real servers' tool lists."""

import shlex
import shutil
import subprocess
import sys

import pytest

from admitd.authoring.starters import STARTERS
from tests.support.authoring import admitd
from tests.support.data import ROOT, public_data

CATALOGS = {"refunds": None, "filesystem": "cc-filesystem.json", "kubernetes": "k8s-full.json"}


@pytest.mark.parametrize("name", CATALOGS)
def test_the_readme_of_an_example_works(name, tmp_path, monkeypatch):
    ignore = shutil.ignore_patterns("tools.json")
    monkeypatch.chdir(shutil.copytree(ROOT / "examples" / name, tmp_path / name, ignore=ignore))
    readme = (tmp_path / name / "README.md").read_text()
    script = readme.split("```sh\n")[1].split("```")[0].replace("\\\n", "")
    printed = ""
    for program, *words in map(shlex.split, script.splitlines()):
        if program == "python":
            subprocess.run([sys.executable, *words], check=True)
            continue
        if words[0] == "import":  # from a capture of the server's list, to need no network
            words[words.index("--") :] = [public_data("catalogs", CATALOGS[name])]
        printed += admitd(*words).stdout
    assert " passed, 0 failed" in printed


def test_filesystem_tools_are_closed_until_they_are_marked(tmp_path):
    tools = tmp_path / "tools.json"
    admitd("import", public_data("catalogs", CATALOGS["filesystem"]), "-o", tools)
    policy = ROOT / "examples/filesystem/registry/policy.yaml"
    call = ("--subject", "agent:coder", "--tool", "read_file", "--args", '{"path": "/etc/passwd"}')
    assert "inside-the-project" in admitd("check", tools, policy, *call, code=4).stdout


@pytest.mark.parametrize("folder", ["registry", 'my "Policy" (é)'])
@pytest.mark.parametrize("template", STARTERS)
def test_a_starter_builds_with_no_warning_and_passes_its_tests(
    template, folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    admitd("init", folder, "--template", template)
    assert admitd("build", folder, "--unsigned", "-o", "snapshot").stderr == ""
    assert admitd("test", folder, "--require-coverage").stdout.endswith(" passed, 0 failed\n")
