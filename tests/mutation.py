"""Mutation-tests admission, policy and snapshot trust with mutmut, and lists the survivors.

python -m tests.mutation [GLOB...]      such as 'admitd.admission.settle.*'

It works on a copy in build/mutation, and leaves each survivor's diff in survivors.diff there.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter

from tests.support.data import ROOT

STAGE = ROOT / "build" / "mutation"
PACKAGES = ("admission", "policy", "snapshot")
SETTINGS = {
    "source_paths": ["admitd"],
    "only_mutate": [f"admitd/{package}/*" for package in PACKAGES],
    # These two act on a call that is ready already.
    "do_not_mutate": ["admitd/admission/claims.py", "admitd/admission/results.py"],
    "also_copy": ["proto", "docs"],
    "disable_mutation_types": ["string.lower", "string.upper"],
    "use_git_change_detection": False,
    # Only tests that decide in their own process can see a mutant.
    "pytest_add_cli_args_test_selection": [
        *("tests/admission", "tests/policy", "tests/snapshot/test_trust.py"),
        *("--ignore", "tests/policy/shell/test_against_bash.py"),
        *("-k", "not libraries_load and not no_parser_reads"),
    ],
}
# mutmut passes over a decorated function, and a cached result would hide a mutant.
CACHE = re.compile(r"^@(lru_)?cache\b.*\n", re.MULTILINE)
# It also picks tests by their ids, and cannot pass on those that hold odd text.
IDS = re.compile(r"^    ids=lambda .*\n", re.MULTILINE)
PLAIN_IDS = "\n\ndef pytest_make_parametrize_id():\n    return 'p'\n"


def stage():
    shutil.rmtree(STAGE, ignore_errors=True)
    unwanted = shutil.ignore_patterns("__pycache__", "node_modules")
    for source in ("sidecar/admitd", "tests", "proto", "docs"):
        shutil.copytree(ROOT / source, STAGE / source.removeprefix("sidecar/"), ignore=unwanted)
    for package in PACKAGES:
        for path in (STAGE / "admitd" / package).rglob("*.py"):
            path.write_text(CACHE.sub("", path.read_text()))
    for path in (STAGE / "tests").rglob("test_*.py"):
        path.write_text(IDS.sub("", path.read_text()).replace("@functools.cache\n", ""))
    with (STAGE / "tests/conftest.py").open("a") as conftest:
        conftest.write(PLAIN_IDS)
    settings = "".join(f"{name} = {json.dumps(value)}\n" for name, value in SETTINGS.items())
    project = (ROOT / "pyproject.toml").read_text()
    (STAGE / "pyproject.toml").write_text(f"{project}\n[tool.mutmut]\n{settings}")


def report():
    from mutmut.mutation.diff_apply import get_diff_for_mutant

    counts = Counter()
    with (STAGE / "survivors.diff").open("w") as survivors:
        for path in sorted((STAGE / "mutants").rglob("*.py.meta")):
            source = path.relative_to(STAGE / "mutants").with_suffix("")
            for name, status in json.loads(path.read_text())["exit_code_by_key"].items():
                survived = status in (0, 33)  # its tests passed, or it has none
                counts[source.parts[1], survived] += status is not None
                if survived:
                    print(f"# {name}\n{get_diff_for_mutant(name, path=source)}", file=survivors)
    for package in PACKAGES:
        left = counts[package, True]
        print(f"{package}: {left} of {left + counts[package, False]} mutants survive")


if __name__ == "__main__":
    stage()
    with contextlib.chdir(STAGE), (STAGE / "log").open("w") as log:
        command = [sys.executable, "-m", "mutmut", "run", *sys.argv[1:]]
        subprocess.run(command, stdout=log, env=os.environ | {"PYTHONPATH": "."}, check=True)
        report()
