"""What each coding agent calls its events, and the answers that it understands."""

import json
from collections.abc import Callable
from typing import Literal, NamedTuple

Verdict = Literal["deny", "ask"]


class Host(NamedTuple):
    settings_file: str
    before: str
    after: tuple[str, ...]
    answer: Callable[[Verdict, str], object]
    no_objection: str = ""
    """Never "allow", which would skip the host's own checks."""
    can_ask: bool = True
    timeout_unit_ms: int = 1000
    workspace_variable: str = ""
    lenient_paths: bool = False
    """Its file tools drop a leading `@` and undo `%` escapes."""

    def say(self, verdict: Verdict, message: str) -> str:
        return json.dumps(self.answer(verdict, message))

    def settings(self, command: str, deadline_ms: int) -> str:
        # A host runs the tool if its hook times out, or ends with any status but 2.
        timeout = (deadline_ms + _HEAD_START_MS) // self.timeout_unit_ms
        hook = {"type": "command", "command": f"{command} || exit 2", "timeout": timeout}
        events = {event: [{"hooks": [hook]}] for event in (self.before, *self.after)}
        return json.dumps({"hooks": events}, indent=2)


_HEAD_START_MS = 55_000
"""How long before the host's timeout the hook gives up, even where Python is slow to start."""


def _permission(verdict: Verdict, message: str) -> object:
    return {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": verdict,
            "permissionDecisionReason": message,
        }
    }


def _decision(verdict: Verdict, message: str) -> object:
    prompt = {"systemMessage": message} if verdict == "ask" else {}
    return {"decision": verdict, "reason": message, **prompt}


HOSTS = {
    "claude": Host(
        "~/.claude/settings.json",
        "PreToolUse",
        ("PostToolUse", "PostToolUseFailure"),
        _permission,
        workspace_variable="CLAUDE_PROJECT_DIR",
    ),
    "gemini": Host(
        "~/.gemini/settings.json",
        "BeforeTool",
        ("AfterTool",),
        _decision,
        no_objection="{}",
        timeout_unit_ms=1,
        workspace_variable="GEMINI_PROJECT_DIR",
        lenient_paths=True,
    ),
    # Codex runs the tool when it is told "ask".
    "codex": Host(
        "~/.codex/hooks.json", "PreToolUse", ("PostToolUse",), _permission, can_ask=False
    ),
}
