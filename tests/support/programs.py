"""Outside programs that tests need."""

import os
import shutil

import pytest


def need(name):
    """Return the path of a program on PATH."""
    return shutil.which(name) or absent(f"{name} is not on PATH")


def absent(cause):
    """Skip the test. CI installs everything, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(cause, pytrace=False)
    pytest.skip(cause)
