from pathlib import Path

import pytest

from admitd.testing import Sidecar


@pytest.fixture(scope="session")
def sidecar():
    with Sidecar(Path(__file__).with_name("registry.yaml")) as running:
        yield running


@pytest.fixture(autouse=True)
def notes(tmp_path_factory, monkeypatch):
    """The folder that holds the hook's folder of notes."""
    folder = tmp_path_factory.mktemp("run")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    return folder
