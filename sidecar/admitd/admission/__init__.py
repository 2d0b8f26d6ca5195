"""The decision, as pure functions. No I/O: the clock and stored state are handed in."""
