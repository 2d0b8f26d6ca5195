"""15,000 tools against 128: latency, start-up and a reload under load.

python -m tests.benchmarks.scale
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from admitd.testing import Sidecar
from tests.benchmarks import workload
from tests.benchmarks.load import alternate, has_go, load, median, spread

MANY = 15_000


def start_seconds(flags):
    began = time.perf_counter()
    with Sidecar(flags=flags):
        return time.perf_counter() - began


def latency(small, large):
    cases = {
        "128 tools": partial(load, small.socket),
        f"{MANY:,} tools, calls to 127 of them": partial(load, large.socket),
        f"{MANY:,} tools, calls to all in turn": partial(load, large.socket, "-tools", MANY - 1),
    }
    # A tool is compiled on its first call.
    first = load(large.socket, "-tools", MANY - 1, seconds=1)
    print(f"{MANY:,} tools, a tool's first call: median {first['median']:,.0f} µs")
    for _ in range(3):
        load(large.socket, "-tools", MANY - 1, "-batch", 32, seconds=3)
    results = alternate(list(cases.values()), rounds=7)
    for name, each in zip(cases, results, strict=True):
        ratio = median(each, "median") / median(results[0], "median")
        print(f"{name}: median {spread(each, 'median')} µs, {ratio:.2f} of the first")


def slowest_call_ms(sidecar, during):
    with ThreadPoolExecutor() as pool:
        run = pool.submit(load, sidecar.socket, seconds=4)
        time.sleep(0.3)
        during()
        return run.result()["max"] / 1000


def reloads(sidecar, folder, content):
    names = [f"next-{n}.snapshot" for n in range(3)]
    for number, name in enumerate(names):
        for tool in content["tools"][number::100]:
            tool["description"] = "One tool in a hundred changes each time."
        workload.publish(folder, content, name)
    calm = slowest_call_ms(sidecar, lambda: None)
    stalls = [
        slowest_call_ms(sidecar, partial((folder / name).replace, folder / "bench.snapshot"))
        for name in names
    ]
    assert sidecar.log().count("snapshot accepted") == 1 + len(names)
    print(f"Slowest call over {len(names)} reloads: {max(stalls):.0f} ms; with none: {calm:.0f} ms")


def main():
    print(f"One caller, with a path rule; {workload.machine()}")
    content = workload.registry(MANY, [workload.PATH_RULE])
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        few = workload.publish(Path(one), workload.registry(rules=[workload.PATH_RULE]))
        many = workload.publish(Path(other), content)
        seconds = statistics.median(start_seconds(many) for _ in range(5))
        with Sidecar(flags=few) as small, Sidecar(flags=many) as large:
            sizes = "{:.0f} MB resident, {:.0f} MB private"
            size = sizes.format(*workload.memory_mb(large.pid))
            print(f"{MANY:,} tools: healthy in {seconds:.2f} s; {size}")
            latency(small, large)
            print("With every tool compiled:", sizes.format(*workload.memory_mb(large.pid)))
            reloads(large, Path(other), content)


if __name__ == "__main__" and has_go():
    main()
