"""The program that a coding agent runs before and after each of its tools."""
