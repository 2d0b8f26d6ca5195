"""`fork_server.py FD MODULE...` loads the modules, and forks an `admitd` for each request on FD."""

import atexit
import gc
import importlib
import json
import os
import socket
import sys
import threading
from contextlib import suppress

from admitd.cli.main import main


def serve(link):
    """Return only in a fork, with its request and its three streams."""
    while True:
        message, streams, _, _ = socket.recv_fds(link, 1 << 20, 3)
        if not message:
            os._exit(0)
        reader, writer = os.pipe()
        if not (middle := os.fork()):
            if os.fork():
                os._exit(0)
            request = json.loads(message)
            if request["new_session"]:
                os.setsid()
            os.write(writer, str(os.getpid()).encode())
            for fd in (reader, writer, link.detach()):
                os.close(fd)
            return request, streams
        os.waitpid(middle, 0)
        link.send(os.read(reader, 64))
        for fd in (reader, writer, *streams):
            os.close(fd)


def become(request, streams):
    for number, (name, fd) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(fd, number)
        os.close(fd)
        # The old object remembers what kind of file it was opened on.
        old = getattr(sys, name)
        options = {"encoding": old.encoding, "errors": old.errors, "closefd": False}
        unbuffered = name == "stderr" or old.write_through
        new = os.fdopen(number, old.mode, 1 if unbuffered else -1, **options)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    os.environ.clear()
    os.environ.update(request["environment"])
    os.chdir(request["folder"])
    os.umask(request["umask"])
    sys.argv = ["admitd", *request["arguments"]]


def leave(status):
    """End as Python would, but free no object: that would copy every page of the fork."""
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    gc.disable()
    for module in sys.argv[2:]:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    become(*serve(socket.socket(fileno=int(sys.argv[1]))))
    try:
        main(prog_name="admitd")
    except SystemExit as end:
        if type(end.code) is int:
            leave(end.code)
        raise
