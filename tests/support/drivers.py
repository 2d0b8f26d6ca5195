"""Talks to the four clients' conformance drivers. proto/conformance/README.md has the protocol."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress

from tests.support.data import ROOT
from tests.support.programs import absent

COMMANDS = {
    "node": ["node", ROOT / "clients/node/dist/programs/driver.js"],
    "go": [ROOT / "clients/go/bin/driver"],
    "rust": [ROOT / "clients/rust/target/debug/examples/driver"],
    "python": [sys.executable, ROOT / "tests/conformance/driver.py"],
}


class Driver:
    """One driver's process. It is replaced if a test leaves it in the middle of a request."""

    def __init__(self, language):
        self._command = COMMANDS[language]
        if not (shutil.which(self._command[0]) and self._command[-1].exists()):
            absent(f"the {language} driver is not built: make -C clients/{language} build")
        self._process = None
        self._busy = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._end()

    def ask(self, op, on_event=lambda event: None, **fields):
        """Return the reply to one request, which must not be an error."""
        self.send(op, **fields)
        reply = self.receive(on_event)
        assert "error" not in reply, reply["error"]
        return reply

    def send(self, op, **fields):
        if self._busy or self._process is None:
            self._end()
            self._process = subprocess.Popen(
                self._command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        self._busy = True
        self._process.stdin.write(json.dumps({"op": op, **fields}).encode() + b"\n")
        self._process.stdin.flush()

    def receive(self, on_event=lambda event: None):
        for line in self._process.stdout:
            reply = json.loads(line)
            if "event" not in reply:
                self._busy = False
                return reply
            on_event(reply)
        raise AssertionError(f"the driver exited with status {self._process.wait()}")

    def _end(self):
        if self._process is not None:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
