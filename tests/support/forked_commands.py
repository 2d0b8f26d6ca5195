"""Starts admitd's long-running commands by forking a process that has their modules loaded.

Imports are most of what a short-lived sidecar costs. The fork is a true child of the test's
process, with the arguments, environment, folder and streams that `Popen` was given, so signals,
exit statuses and resource limits work as usual. A command that asks for more than a fork can
give starts in the usual way, as all do with `pytest --no-forks` and outside Linux.
"""

import ctypes
import inspect
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

_MODULES = {
    "serve": [
        *("admitd.cli.serve", "admitd.server.sidecar", "admitd.state.postgres.database"),
        *("admitd.authoring.dev", "admitd.authoring.checks.rule_types"),
        *("admitd.policy.cel.program", "admitd.policy.shell.grammar", "admitd.discovery.catalog"),
        *("admitd.engine.issuers", "admitd.policy.redaction"),
    ],
    "console": ["admitd.cli.console", "admitd.console.server"],
    "slack": ["admitd.cli.slack", "admitd.console.slack.bot"],
    "mcp": ["admitd.cli.mcp", "admitd.integrations.mcp.run", "admitd.integrations.mcp.proxy"],
}
_PROGRAMS = ([sys.executable, "-m", "admitd"], [str(Path(sys.executable).with_name("admitd"))])
_READ_AT_START = ("PYTHON", "LD_", "GRPC_", "MALLOC_", "LANG", "LC_", "TZ")
_NEED_EXEC = ("executable", "preexec_fn", "pass_fds", "shell", "uid", "gid", "gids")
_PR_SET_CHILD_SUBREAPER = 36


class _ForkServer:
    def __init__(self, modules, environment):
        self._link, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        program = Path(__file__).with_name("fork_server.py")
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", program, str(theirs.fileno()), *modules],
                env=environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )

    def fork(self, request, streams):
        """Return the pid. The server forks twice, and this process adopts the orphan."""
        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        try:
            socket.send_fds(self._link, [json.dumps(request).encode()], streams)
            return int(self._link.recv(64))
        finally:
            prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)

    def close(self):
        self._link.close()
        self._process.wait()


def _admitd_arguments(options):
    """Return what follows `admitd`, if a fork can run it."""
    if isinstance(options["args"], str | bytes | os.PathLike):
        return None
    if any(options[name] for name in _NEED_EXEC) or options["process_group"] != -1:
        return None
    words = list(map(os.fsdecode, options["args"]))
    for program in _PROGRAMS:
        head, rest = words[: len(program)], words[len(program) :]
        if head == program and rest and rest[0] in _MODULES:
            return rest
    return None


@contextmanager
def forking():
    """Fork admitd's commands for the length of the block, whoever calls `Popen`."""
    execute, servers, lock = subprocess.Popen._execute_child, {}, threading.Lock()
    signature = inspect.signature(execute)

    def fork_or_execute(process, *given):
        options = signature.bind(process, *given).arguments
        if (arguments := _admitd_arguments(options)) is None:
            return execute(process, *given)
        source = os.environ if options["env"] is None else options["env"]
        environment = {os.fsdecode(name): os.fsdecode(value) for name, value in source.items()}
        at_start = {k: v for k, v in environment.items() if k.startswith(_READ_AT_START)}
        modules = _MODULES[arguments[0]]
        status = Path("/proc/self/status").read_text().split()
        inherited_umask = int(status[status.index("Umask:") + 1], 8)
        request = {
            "arguments": arguments,
            "environment": environment,
            "folder": str(Path(options["cwd"] or ".").absolute()),
            "umask": inherited_umask if options["umask"] < 0 else options["umask"],
            "new_session": options["start_new_session"],
        }
        theirs = [options[name] for name in ("p2cread", "c2pwrite", "errwrite")]
        with lock:
            if (key := (*modules, *sorted(at_start.items()))) not in servers:
                servers[key] = _ForkServer(modules, at_start)
                stack.callback(servers[key].close)
            streams = [number if fd == -1 else fd for number, fd in enumerate(theirs)]
            process.pid = servers[key].fork(request, streams)
        process._child_created = True
        pipes = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
        return process._close_pipe_fds(*(options[name] for name in pipes))

    with ExitStack() as stack:
        subprocess.Popen._execute_child = fork_or_execute
        stack.callback(setattr, subprocess.Popen, "_execute_child", execute)
        yield
