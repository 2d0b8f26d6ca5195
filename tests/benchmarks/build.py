"""How long `admitd import` and `admitd build` take as a registry of real tools grows."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.data import public_data


def measure(*args):
    """Return the CPU seconds and peak memory of one command, start-up included."""
    command = [sys.executable, "-m", "admitd", *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss // 1024} MB"


def main():
    catalogs = sorted(public_data("catalogs").iterdir())
    real = [tool for path in catalogs for tool in json.loads(path.read_bytes())["tools"]]
    for count in (128, 1500, 15_000):
        with tempfile.TemporaryDirectory() as name:
            listing, registry, snapshot = (Path(name, f) for f in ("l.json", "r.yaml", "s.gz"))
            tools = [real[n % len(real)] | {"name": f"tool_{n}"} for n in range(count)]
            listing.write_text(json.dumps(tools))
            imported = measure("import", listing, "-o", registry)
            built = measure("build", registry, "--unsigned", "-o", snapshot)
            print(f"{count} tools, {registry.stat().st_size / 1e6:.1f} MB of YAML")
            print(f"  import {imported}; build {built}; {snapshot.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main()
