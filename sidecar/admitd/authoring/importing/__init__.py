"""Turns tool lists and live MCP servers into registry files that a person reviews."""
