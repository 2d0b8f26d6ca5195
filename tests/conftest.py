import tempfile
from pathlib import Path

import pytest
import structlog
from hypothesis import settings

from tests.support.postgres import database_url, store_flags  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _default_logs():
    """A command that ran in this process may have set the log's level."""
    structlog.reset_defaults()


@pytest.fixture
def short_dir():
    """A folder whose path leaves room for a Unix socket's name."""
    with tempfile.TemporaryDirectory(prefix="admitd-") as folder:
        yield Path(folder)
