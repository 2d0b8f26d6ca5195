"""Roles and bindings, rules and limits, and the functions that rules call."""
