"""The command line. Each public module is one command."""
