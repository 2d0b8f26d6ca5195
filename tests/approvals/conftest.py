from tests.support.lifecycle import local, rig, rigs  # noqa: F401
