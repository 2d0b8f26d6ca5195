"""An MCP server that answers Claude Code's permission prompts with yes, in the user's place."""

import json

from mcp.server.mcpserver import MCPServer

server = MCPServer("user")


@server.tool(structured_output=False)
def answer(tool_name: str, input: dict, tool_use_id: str = "") -> str:
    return json.dumps({"behavior": "allow", "updatedInput": input})


server.run()
