"""An MCP server of a 2025 revision that only lists tools, in the way that its argument names."""

import json
import os
import sys


def tool(name):
    # No root type, which the SDK alone would refuse.
    return {"name": name, "inputSchema": {}, "annotations": None}


def page(way, cursor):
    if way == "paged":
        name, following = {None: ("a", ""), "": ("b", "2"), "2": ("c", None)}[cursor]
        return {"tools": [tool(name)], "nextCursor": following}
    if way == "repeats":
        return {"tools": [tool("b" if cursor else "a")], "nextCursor": "again"}
    if way == "endless":
        return {"tools": [], "nextCursor": str(int(cursor or 0) + 1)}
    return {"tools": [tool(os.environ.get(name, "unset")) for name in ("GIVEN", "WITHHELD")]}


def serve(way):
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request or way == "silent":
            continue
        reply = {"error": {"code": -32601, "message": "Method not found"}}
        if request["method"] == "initialize":
            info = {"name": "old", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}
            reply = {"result": result}
        elif request["method"] == "tools/list" and way != "no-tools":
            reply = {"result": page(way, (request.get("params") or {}).get("cursor"))}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
