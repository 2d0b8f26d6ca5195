"""What masking a result costs, and how often each detector fires on public text.

python -m tests.benchmarks.redaction [--show]
"""

import json
import statistics
import sys
import time

from admitd.policy.definitions import Redaction
from admitd.policy.detectors import DETECTORS
from admitd.policy.redaction import Redactor
from admitd.policy.secret_patterns import patterns_of
from admitd.server.allocator import return_large_blocks
from tests.benchmarks import workload
from tests.support.data import public_data

SIZE = 256 * 1024
ENTRY = Redaction(id="all", detect=tuple(DETECTORS), patterns=(r"EMP-\d{6}",))
SECRETS = ["4111 1111 1111 1111", "EMP-123456", "ghp_" + "a1" * 18]
FOLDERS = ("agentdojo", "airline", "calls", "catalogs", "commands", "search")


def rows(secrets):
    note = "The order was shipped on 2026-03-14 and should arrive within 5 days. "
    found = [{"id": n, "state": "shipped", "note": note * 2} for n in range(SIZE // 185)]
    for n in range(secrets):
        found[n * len(found) // secrets]["note"] += SECRETS[n % len(SECRETS)]
    return found


def cost(name, entry, text, expected):
    runs = []
    for _ in range(41):
        began, redactor = time.thread_time(), Redactor((entry,))
        redactor.text(text)
        runs.append((time.thread_time() - began) * 1000)
        assert redactor.counts.total() == expected
    spread = f"{min(runs):.1f} to {max(runs[1:]):.1f}"
    print(f"{name}, {len(text) // 1024} KiB: {statistics.median(runs):.1f} ms ({spread})")


def costs():
    return_large_blocks()  # as a sidecar does for a request of this size
    with_field = Redaction(id="all", detect=ENTRY.detect, fields=("/0/state",))
    for secrets in (0, 30):
        text = "\n".join(f"{row['id']:>8}: {row['note']}{' ' * 36}" for row in rows(secrets))
        cost(f"text with {secrets} secrets", ENTRY, text, secrets)
        cost(f"JSON with {secrets} secrets", ENTRY, json.dumps(rows(secrets)), secrets)
    escaped = [row | {"note": row["note"].replace(". The order", '.\n"Order"')} for row in rows(30)]
    cost(
        "JSON with 30 secrets, and a line end and quotes in each row",
        ENTRY,
        json.dumps(escaped),
        30,
    )
    marked = [{"state": "secret"}, *rows(0)]
    cost("JSON with a field", with_field, json.dumps(marked), 1)


def strings(value):
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings(child)
    elif isinstance(value, str):
        yield value


def alarms(show):
    texts = set()
    for path in (p for folder in FOLDERS for p in sorted(public_data(folder).rglob("*.json*"))):
        data = path.read_bytes()
        for part in data.splitlines() if path.suffix == ".jsonl" else [data]:
            texts.update(strings(json.loads(part)))
    data = "\n".join(sorted(texts)).encode(errors="replace")
    print(f"{len(texts)} different strings, {len(data) / 1e6:.1f} MB")
    for name in DETECTORS:
        spans = [span for _, span in patterns_of((Redaction(id="one", detect=(name,)),)).find(data)]
        found = {data[span[0] : span[1]]: span for span in spans if span}
        print(f"{name}: {len(found)} different values")
        for start, end in list(found.values())[:40] if show else ():
            print("   ", data[max(start - 30, 0) : start], data[start:end][:80])


if __name__ == "__main__":
    print(f"All detectors and one pattern, in CPU time; {workload.machine()}")
    costs()
    alarms("--show" in sys.argv)
