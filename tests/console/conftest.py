import pytest

from admitd.client.admin import Admin
from admitd.testing import Sidecar
from tests.support.consoles import REGISTRY, Console


@pytest.fixture(scope="module")
def sidecar():
    with Sidecar(REGISTRY) as sidecar:
        yield sidecar


@pytest.fixture(scope="module")
def console(sidecar):
    with Console("--admin-socket", sidecar.admin_socket, "--as", "user:owner") as console:
        yield console


@pytest.fixture
def admin(sidecar):
    with Admin(sidecar.admin_socket) as admin:
        yield admin
