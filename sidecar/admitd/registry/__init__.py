"""Tool definitions, their schemas, and the immutable registry."""
