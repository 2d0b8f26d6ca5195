"""Memory over a million ready decisions that nobody completes.

python -m tests.benchmarks.memory
"""

import tempfile
from pathlib import Path

from admitd.testing import Sidecar
from tests.benchmarks import workload
from tests.benchmarks.load import has_go, load

MARKS = (10_000, 100_000, 500_000, 1_000_000)


def main():
    print(f"128 tools, a path rule, batches of 32; {workload.machine()}")
    with tempfile.TemporaryDirectory() as folder:
        flags = workload.publish(Path(folder), workload.registry(rules=[workload.PATH_RULE]))
        with Sidecar(flags=flags) as sidecar:
            count = 0
            for mark in MARKS:
                while count < mark:
                    count += int(load(sidecar.socket, "-batch", 32, seconds=1)["count"])
                resident, private = workload.memory_mb(sidecar.pid)
                print(f"{count:,} decisions: {resident:.1f} MB resident, {private:.1f} MB private")


if __name__ == "__main__" and has_go():
    main()
