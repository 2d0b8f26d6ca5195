"""Reads an audit log against a candidate registry."""
