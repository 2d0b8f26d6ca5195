"""Where the tests find their inputs."""

import json
from pathlib import Path

from tests.support.programs import absent

ROOT = Path(__file__).resolve().parents[2]
CONFORMANCE = ROOT / "proto" / "conformance"


def public_data(*parts):
    path = ROOT.parent.joinpath("shared", "data", *parts)
    if not path.exists():
        absent(f"the public data is not in {path}")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().splitlines() if line]
