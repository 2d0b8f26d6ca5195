# Which calls are denied, need approval, or need none. Deny beats ask beats allow.
rules:
  - id: workspace-only
    tools: [read_file, write_file]
    when: '!paths.all(p, path_within(p, "/workspace"))'
    then: deny
    message: Only files under /workspace may be used.
