"""Plays a coding agent's side: real hook processes, with events as each host writes them."""

import json
import os
import subprocess
import sys
import uuid

ADMITD = (
    [os.environ["ADMITD_BIN"]] if "ADMITD_BIN" in os.environ else [sys.executable, "-m", "admitd"]
)
HOSTS = ("claude", "gemini", "codex")


class Agent:
    def __init__(self, host, socket, project="queue", subject="agent:coder", cwd="/app", flags=()):
        self.host, self.cwd, self.session, self.call = host, str(cwd), str(uuid.uuid4()), 0
        self.command = [*ADMITD, "hook", host, "--socket", str(socket), "--timeout", "60s"]
        self.command += ["--project", project, "--subject", subject, *flags]

    def event(self, tool, arguments, after=False, **more):
        """Arguments that are text go in as they are."""
        names = (
            ("BeforeTool", "AfterTool") if self.host == "gemini" else ("PreToolUse", "PostToolUse")
        )
        fields = {"hook_event_name": names[after], "session_id": self.session, "cwd": self.cwd}
        if self.host != "gemini":
            fields["tool_use_id"] = f"call_{self.call}"
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        head = json.dumps(fields | {"tool_name": tool} | more)[:-1]
        return f'{head}, "tool_input": {text}}}'.encode()

    def run(self, data, **options):
        return subprocess.run(self.command, input=data, capture_output=True, timeout=120, **options)

    def before(self, tool, arguments=None, **more):
        """Return "run", "ask" or "deny", and the message."""
        self.call += 1
        ended = self.run(self.event(tool, arguments or {}, **more))
        assert (ended.returncode, ended.stderr) == (0, b"")
        if ended.stdout == (b"{}\n" if self.host == "gemini" else b""):
            return "run", ""
        answer = json.loads(ended.stdout)
        if self.host == "gemini":
            return answer["decision"], answer["reason"]
        answer = answer["hookSpecificOutput"]
        assert answer["hookEventName"] == "PreToolUse"
        return answer["permissionDecision"], answer["permissionDecisionReason"]

    def after(self, tool, arguments=None, **more):
        ended = self.run(self.event(tool, arguments or {}, after=True, **more))
        assert (ended.returncode, ended.stderr) == (0, b"")
        assert ended.stdout == (b"{}\n" if self.host == "gemini" else b"")


def blocked(ended):
    """Return the cause of a block that all hosts obey."""
    assert (ended.returncode, ended.stdout) == (2, b""), ended
    assert b"Traceback" not in ended.stderr
    return ended.stderr.decode()
