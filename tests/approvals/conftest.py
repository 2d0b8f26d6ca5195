from tests.support.lifecycle import local, rig, rigs  # noqa: F401
from tests.support.postgres import store_flags  # noqa: F401
