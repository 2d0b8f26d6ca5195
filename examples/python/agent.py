"""An agent that keeps notes. With a file name, it writes its tools there instead of running."""

import sys
from pathlib import Path

from admitd import Caller, Client, Session, Toolbox

tools = Toolbox()


@tools.tool(effect="read", paths=["path"], concurrency_safe=True)
def read_note(path: str) -> str:
    """Read a note."""
    return Path(path).read_text()


@tools.tool(effect="write", paths=["path"], lock=["path"])
def write_note(path: str, text: str) -> str:
    """Create or replace a note."""
    return f"Wrote {Path(path).write_text(text)} characters."


MODEL_CALLS = [
    ("write_note", '{"path": "todo.txt", "text": "Buy milk."}'),
    ("read_note", '{"path": "todo.txt"}'),
    ("read_note", '{"path": "../secrets.txt"}'),
]

if len(sys.argv) > 1:
    tools.export(sys.argv[1])
else:
    caller = Caller("notes", "agent:scribe", cwd=str(Path.cwd()))
    with Client(caller) as client, Session(tools, client) as session:
        for name, arguments in MODEL_CALLS:
            result = session.call(name, arguments)
            print(f"{name}: {result.error_type or 'ok'}: {result.text}")
