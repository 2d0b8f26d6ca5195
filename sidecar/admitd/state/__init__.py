"""What a sidecar remembers: the store, the audit chain and the state folder."""
