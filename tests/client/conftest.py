from pathlib import Path

import pytest

from admitd import AsyncClient, Caller
from admitd.testing import Sidecar


@pytest.fixture(scope="session")
def sidecar():
    with Sidecar(Path(__file__).with_name("registry.yaml")) as sidecar:
        yield sidecar


@pytest.fixture
async def agent(sidecar):
    """A caller whose writes need approval."""
    async with AsyncClient(Caller("demo", "agent:a"), socket=sidecar.socket, timeout=60) as client:
        yield client


@pytest.fixture
def service(agent):
    """A caller whose writes do not."""
    return agent.with_caller(Caller("demo", "service:s"))
