import gc
import re
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest
import structlog
from hypothesis import settings

from admitd.log import log, through_structlog
from tests.support.forked_commands import forking
from tests.support.postgres import database_url, store_flags  # noqa: F401
from tests.support.wheels import once, wheels  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A test is slow if it is marked so, or by its place, its name, a fixture or a parameter.
_SLOW_PLACES = (
    "tests/deploy/",
    "tests/faults/",
    "tests/fleet/",
    "tests/fuzz/",
    "tests/install/",
    "tests/approvals/test_kills.py",
    "tests/client/test_examples.py",
    "tests/conformance/test_leases.py",
    "tests/discovery/test_semantic.py",
    "tests/identity/test_tenants.py",
    "tests/integrations/hooks/test_real_hosts.py",
    "tests/integrations/mcp/test_init.py",
    "tests/integrations/mcp/test_real_servers.py",
    "tests/ops/",
    "tests/snapshot/test_serving.py",
    "tests/released/test_released.py::test_the_proto",
)
_SLOW_NAMES = re.compile(
    # Whole data sets, long random runs, other programs, and waits for a clock.
    "bfcl|real_catalogs|labelled_tools|random_traffic|full_queue|both_yaml"
    "|against_bash|real_sed|openssl|keeps_rejoining|idle_session|answers_expire"
)
_FIRST = ("tests/test_docs.py", "tests/console/", "tests/faults/")
_LAST = ("tests/admission/", "tests/cli/", "tests/contracts/", "tests/registry/")
_SLOW_FIXTURES = {"browser", "database_url"}
_SLOW_PARAMETERS = {"postgres", "node", "go", "rust"}


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="Fail what would be skipped, unless its reason names an ADMITD_ variable to opt in.",
    )
    parser.addoption(
        "--no-forks", action="store_true", help="Start each admitd command in a new interpreter."
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector away from all the modules and tests, which stay to the end."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def pytest_collection_modifyitems(items):
    """Long tests go first and short ones last, so that the workers end together."""
    items.sort(key=lambda item: item.nodeid.startswith(_LAST) - item.nodeid.startswith(_FIRST))


def pytest_itemcollected(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if (
        item.nodeid.startswith(_SLOW_PLACES)
        or _SLOW_NAMES.search(item.nodeid.partition("[")[0])
        or _SLOW_FIXTURES.intersection(item.fixturenames)
        or _SLOW_PARAMETERS.intersection(each for each in parameters if isinstance(each, str))
    ):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _without_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _without_skip((yield), collector.config)


def _without_skip(report, config):
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if not re.search(r"\bADMITD_[A-Z]", reason):
            report.outcome, report.longrepr = "failed", f"{reason} (--no-skips)"
    return report


@pytest.fixture(scope="session", autouse=True)
def _forked_commands(pytestconfig):
    wanted = sys.platform == "linux" and not pytestconfig.getoption("--no-forks")
    with forking() if wanted else nullcontext():
        yield


@pytest.fixture(autouse=True)
def _default_logs():
    """A command that ran in this process may have set the log's level."""
    log.write = through_structlog
    structlog.reset_defaults()


@pytest.fixture
def short_dir():
    """A folder whose path leaves room for a Unix socket's name."""
    with tempfile.TemporaryDirectory(prefix="admitd-") as folder:
        yield Path(folder)
