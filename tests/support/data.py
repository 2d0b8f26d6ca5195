"""Where the tests find their inputs."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CONFORMANCE = ROOT / "proto" / "conformance"


def unavailable(what):
    """Skip a test that lacks something, but never in CI, where a skip would hide it."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is needed in CI")
    pytest.skip(f"{what} is not here")


def public_data(*parts):
    path = ROOT.parent.joinpath("shared", "data", *parts)
    if not path.exists():
        unavailable(f"the public data in {path}")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().splitlines() if line]
