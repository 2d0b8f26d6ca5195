import pytest

from admitd.testing import Sidecar
from tests.support.data import CONFORMANCE
from tests.support.drivers import COMMANDS, Driver


@pytest.fixture(scope="module", params=list(COMMANDS))
def driver(request):
    with Driver(request.param) as driver:
        yield driver


@pytest.fixture(scope="session")
def toolbox_sidecar():
    with Sidecar(CONFORMANCE / "toolbox.yaml") as sidecar:
        yield sidecar
