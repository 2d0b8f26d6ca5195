import pytest

from tests.benchmarks.workload import publish
from tests.support.fleets import REGISTRY


@pytest.fixture(scope="session")
def signed(tmp_path_factory):
    """The flags that name the fleet's snapshot and its key."""
    return publish(tmp_path_factory.mktemp("fleet"), REGISTRY)
