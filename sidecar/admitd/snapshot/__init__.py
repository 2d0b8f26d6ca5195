"""The signed snapshot: payload, envelope and trust checks. No I/O."""
