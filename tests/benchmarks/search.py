"""Search quality and speed: `python -m tests.benchmarks.search [--semantic [MODEL]]`.

Exits 1 if a target is missed. Times are CPU time of `Catalog.search`, without the RPC.
"""

import argparse
import statistics
import sys
import time

from msgspec.structs import replace

from admitd.discovery.catalog import Catalog
from tests.support.catalogs import (
    OWNER,
    SEARCH_TARGETS,
    found_in_five,
    real_tools,
    search_set,
    snapshot_of,
)

TARGET_MS = 2.0


def cpu_ms(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return (time.process_time() - start) * 1000


def speed(label, catalog, caller, queries):
    times = sorted(cpu_ms(catalog.search, caller, query, 10, "") for query in queries)
    median, p99 = statistics.median(times), times[len(times) * 99 // 100]
    print(f"  {label:28} median {median:.2f} ms, p99 {p99:.2f} ms")
    return median


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--semantic", nargs="?", const="", metavar="MODEL")
    model = parser.parse_args().semantic
    embedder = None
    if model is not None:
        from admitd.discovery.semantic import DEFAULT_MODEL, load_embedder

        embedder = load_embedder(model or DEFAULT_MODEL)

    met, samples = True, {}
    print("A labelled tool among the first five")
    for name, targets in SEARCH_TARGETS.items():
        tools, queries = search_set(name)
        share = found_in_five(Catalog(snapshot_of(tools), embedder), queries)
        target = targets[embedder is not None]
        met &= share >= target
        print(f"  {name:12} {share:.3f} of {len(queries)} queries (target {target:.2f})")
        samples[name] = [query for query, _ in queries[:300]]

    real = real_tools()
    for copies in (1,) if embedder else (1, 10):
        tools = [replace(tool, name=f"{n}.{tool.name}") for n in range(copies) for tool in real]
        catalog = Catalog(snapshot_of(tools), embedder)
        print(f"{len(tools)} tools: the index takes {cpu_ms(catalog.warm):.0f} ms to build")
        medians = [speed(name, catalog, OWNER, queries) for name, queries in samples.items()]
        narrowed = replace(OWNER, deny=("*delete*",))
        medians.append(speed("bfcl, some tools forbidden", catalog, narrowed, samples["bfcl"]))
        speed("4,096 characters", catalog, OWNER, [" ".join(samples["livemcp"])] * 5)
        met &= copies > 1 or embedder is not None or max(medians) < TARGET_MS
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
