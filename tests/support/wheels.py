"""A folder of wheels that stands in for the package index, which is slow to ask."""

import fcntl
import json
import os
from pathlib import Path

import pytest

from tests.deploy.roots import CHECKOUT, PYTHON, run


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Run `make(folder)` once, even with several pytest workers. It returns a JSON value."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def made(name, make):
        with (shared / f"{name}.json").open("a+") as result:
            fcntl.flock(result, fcntl.LOCK_EX)
            result.seek(0)
            text = result.read()
            if not text:
                result.write(text := json.dumps(make(tmp_path_factory.mktemp(name))))
        return json.loads(text)

    return made


@pytest.fixture(scope="session")
def wheels(once):
    """admitd's wheel, those that it needs, and the build backend."""

    def make(folder):
        wanted = f"{CHECKOUT}[postgres]", "hatchling"
        run(PYTHON, "-m", "pip", "wheel", "--only-binary", ":all:", "-w", folder, *wanted)
        return str(folder)

    return Path(once("wheels", make))
