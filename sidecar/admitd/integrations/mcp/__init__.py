"""An MCP server that stands in front of others, and admits each call to them."""
