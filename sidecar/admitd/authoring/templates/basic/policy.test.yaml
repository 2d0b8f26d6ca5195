# What the policy must decide. `admitd test` runs these; `admitd build` skips them.
caller: {project: demo, subject: agent:assistant}

tests:
  - name: reading in the workspace is ready
    tool: read_file
    arguments: {path: /workspace/notes.txt}
    expect: ready

  - name: a path that climbs out is denied
    tool: read_file
    arguments: {path: /workspace/../etc/passwd}
    expect: denied
    rule: workspace-only

  - name: an agent writes only once for each approval
    steps:
      - &write
        tool: write_file
        arguments: {path: /workspace/notes.txt, content: hello}
        expect: approval_required
      - approve: user:owner
      - {<<: *write, expect: ready}
      - *write
