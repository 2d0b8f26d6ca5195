from pathlib import Path

import pytest

from tests.deploy import dockerfile
from tests.deploy.roots import Root


@pytest.fixture(scope="session")
def image(once, wheels):
    """The Dockerfile's result, with its USER, ENTRYPOINT and CMD as `settings`."""
    settings = once("image", lambda folder: dockerfile.build(folder, wheels))
    root = Root(Path(settings["folder"]))
    root.env, root.settings = settings["ENV"], settings
    return root


@pytest.fixture(scope="session")
def host(once, wheels):
    """A host with no network, on which admitd was installed as docs/guides/edge.md says."""

    def make(folder):
        Root.new(folder / "root").shell(
            "python3 -m venv /opt/admitd\n"
            "/opt/admitd/bin/pip install --no-index --find-links wheels wheels/admitd-*.whl",
            mounts=[(wheels, "/wheels", "ro")],
        )
        return str(folder / "root")

    return Root(Path(once("host", make)))
