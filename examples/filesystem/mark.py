"""Marks the path arguments in an imported JSON registry file: `python mark.py FILE`."""

import json
import sys
from pathlib import Path

PATH_ARGUMENTS = ("path", "paths", "source", "destination")

file = Path(sys.argv[1])
registry = json.loads(file.read_bytes())
for tool in registry["tools"]:
    properties = tool["input_schema"].get("properties", {})
    if paths := [name for name in PATH_ARGUMENTS if name in properties]:
        tool["paths"] = paths
file.write_text(json.dumps(registry, indent=2) + "\n")
