"""Runs decisions in transactions, and owns all that waits or reloads."""
