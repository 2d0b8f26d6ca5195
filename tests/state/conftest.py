import pytest

from admitd.state.clock import wall_ms
from admitd.state.databases import open_database
from admitd.state.store import Store
from tests.support.postgres import shared_server


@pytest.fixture(params=["sqlite", "postgres"])
async def connect(request, tmp_path):
    """Opens connections to one new, empty database."""
    url = shared_server().new_database() if request.param == "postgres" else ""
    opened = []

    def connect(**options):
        opened.append(open_database(url, tmp_path / "state.db", wall_ms, **options))
        return opened[-1]

    yield connect
    for database in opened:
        await database.close()


@pytest.fixture
async def store(connect):
    store = Store(connect(), "own")
    await store.open()
    return store
