"""admitd beside OPA on one job: permission, schema, a path rule, two digests and a decision log.

python -m tests.benchmarks.opa
"""

import http.client
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from admitd import Caller, Client
from admitd.authoring.load import load_snapshot
from admitd.testing import Sidecar
from tests.benchmarks import workload
from tests.benchmarks.load import alternate, has_go, load, median, spread

CASES = {
    "One caller": ((), ()),
    "64 callers, merged by our client": (("-callers", 64), ()),
    "64 callers, not merged": (("-callers", 64), ("-no-merge",)),
    "Batches of 32, one caller": (("-batch", 32), ()),
    "Batches of 32, four callers": (("-batch", 32, "-callers", 4), ()),
    "Arguments of 64 KiB, one caller": (("-size", 65536), ()),
    "Arguments of 64 KiB, four callers": (("-size", 65536, "-callers", 4), ()),
}


def ask_opa(path, subject, tool, arguments):
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    try:
        connection.sock.connect(path)
        calls = [{"tool": tool, "arguments": arguments}]
        body = {"input": {"project": "bench", "subject": subject, "calls": calls}}
        connection.request("POST", "/v1/data/admit/decisions", json.dumps(body))
        return json.load(connection.getresponse())["result"][0]["allow"]
    finally:
        connection.close()


@contextmanager
def opa_server(folder, content):
    tools = {
        tool.name: {"permissions": [], **json.loads(tool.text), "digest": tool.digest}
        for tool in load_snapshot([folder / "registry.json"]).registry.tools
    }
    data = {"tools": tools, "roles": content["roles"], "projects": content["projects"]}
    (folder / "data.json").write_text(json.dumps(data))
    path = str(folder / "opa.sock")
    command = [
        *("opa", "run", "--server", "--addr", f"unix://{path}", "--skip-version-check"),
        *("--log-level", "error", "--set", "decision_logs.console=true"),
        *("--optimize-store-for-read-speed", Path(__file__).with_name("admit.rego"), "data.json"),
    ]
    with (folder / "opa.log").open("ab") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        while process.poll() is None:
            with suppress(OSError):
                ask_opa(path, "agent:coder", "tool_0", {})
                break
            time.sleep(0.05)
        yield path, process.pid
    finally:
        process.kill()
        process.wait()


def check_same_job(ours, theirs):
    """Both must refuse each kind of bad call, or the race is not fair."""
    good = {"path": "/srv/app/a"}
    for allowed, subject, tool, arguments in (
        (True, "agent:coder", "tool_1", good),
        (False, "agent:other", "tool_1", good),
        (False, "agent:coder", "nothing", good),
        (False, "agent:coder", "tool_1", good | {"limit": 0}),
        (False, "agent:coder", "tool_1", {"path": "/srv/app/../key"}),
    ):
        with Client(Caller("bench", subject), socket=ours) as client:
            assert (client.admit(tool, arguments).outcome == "READY") is allowed
        assert ask_opa(theirs, subject, tool, arguments) is allowed


def main():
    if not shutil.which("opa"):
        print("Skipped: the comparison needs `opa` on PATH (conda-forge has it).")
        return
    version = subprocess.run(["opa", "version"], capture_output=True, text=True).stdout.split()[1]
    print(f"OPA {version}; {workload.machine()}. Medians of 5 runs of 2 s (lowest to highest).\n")
    print("| Case | Server | Decisions a second | Median µs | p99 µs | Rate against OPA |")
    print("|---|---|---|---|---|---|")
    content = workload.registry(rules=[workload.PATH_RULE])
    for name, (flags, our_flags) in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            serve = workload.publish(Path(folder), content)
            with Sidecar(flags=serve) as sidecar, opa_server(Path(folder), content) as (path, pid):
                check_same_job(sidecar.socket, path)
                ours, theirs = alternate(
                    [
                        partial(load, sidecar.socket, *flags, *our_flags),
                        partial(load, path, "-opa", *flags),
                    ]
                )
                if name == "One caller":
                    memory = workload.memory_mb(sidecar.pid), workload.memory_mb(pid)
                    footer = "Resident and private MB after one caller's runs: " + (
                        "admitd {:.0f} and {:.0f}, OPA {:.0f} and {:.0f}."
                    ).format(*memory[0], *memory[1])
        ratio = f"{median(ours, 'rate') / median(theirs, 'rate'):.2f}"
        for title, server, results, last in (
            (name, "admitd", ours, ratio),
            ("", "OPA", theirs, ""),
        ):
            cells = [spread(results, figure) for figure in ("rate", "median", "p99")]
            print("|", " | ".join([title, server, *cells, last]), "|", flush=True)
    if not sys.argv[1:]:
        print(f"\n{footer}")


if __name__ == "__main__" and has_go():
    main()
