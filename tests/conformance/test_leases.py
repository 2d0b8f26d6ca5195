"""Processes in different languages take turns at one file."""

from contextlib import ExitStack

import pytest

from tests.support.drivers import Driver

TIMES = 200


@pytest.fixture(scope="module", params=["node-go-rust", "python-python"])
def drivers(request):
    with ExitStack() as stack:
        yield [stack.enter_context(Driver(language)) for language in request.param.split("-")]


def count(drivers, sidecar, file, leases):
    file.write_text("0")
    for driver in drivers:
        driver.ask("digest", texts=["{}"])  # All are running before any starts to count.
    for driver in drivers:
        driver.send(
            "count",
            socket=sidecar.socket,
            caller={"project": "demo", "subject": "service:runner"},
            file=str(file),
            times=TIMES,
            leases=leases,
        )
    assert [driver.receive() for driver in drivers] == [{"done": TIMES}] * len(drivers)
    return int(file.read_text())


def test_no_update_is_lost(drivers, toolbox_sidecar, tmp_path):
    assert count(drivers, toolbox_sidecar, tmp_path / "n", leases=True) == TIMES * len(drivers)


def test_updates_are_lost_without_leases(drivers, toolbox_sidecar, tmp_path):
    # Racing writes can leave any digits behind, so the total may also be too high.
    assert count(drivers, toolbox_sidecar, tmp_path / "n", leases=False) != TIMES * len(drivers)
