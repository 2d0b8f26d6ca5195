import pytest

from admitd.testing import Sidecar
from tests.integrations.mcp.driving import ACCESS, imported, scripted_server
from tests.support.authoring import write

RULE = {
    "id": "no-13",
    "tools": ["s.echo"],
    "when": "has(args.value) && args.value == 13",
    "then": "deny",
    "message": "Unlucky.",
}


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    """The scripted server's tools, under the prefix `s.`."""
    folder = tmp_path_factory.mktemp("registry")
    imported(
        write(folder, {"access.json": ACCESS, "rules.json": {"rules": [RULE]}}) / "tools.json",
        scripted_server(tmp_path_factory.mktemp("server")),
        *("--prefix", "s."),
        echo={"description": "The signed echo.", "aliases": ["repeat"]},
        forbidden={"level": "admin"},
        deferred={"deferred": True},
        hang={"timeout_seconds": 1},
        write={"sensitive": ["secret"]},
        by_hand={"name": "by_hand", "source": None},
    )
    return folder


@pytest.fixture(scope="module")
def sidecar(registry):
    with Sidecar(registry) as sidecar:
        yield sidecar
