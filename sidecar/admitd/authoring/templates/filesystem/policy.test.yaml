# What the policy must decide. `admitd test` runs these; `admitd build` skips them.
caller: {project: demo, subject: agent:assistant}

tests:
  - name: reading in the workspace is ready
    steps:
      - {tool: read_text_file, arguments: {path: "{{workspace}}/notes.txt"}, expect: ready}
      - {tool: list_allowed_directories, expect: ready}

  - name: changing a file needs approval, and a preview does not
    steps:
      - {tool: write_file, arguments: {path: "{{workspace}}/a.txt", content: a}, expect: approval_required}
      - {tool: edit_file, arguments: {path: "{{workspace}}/a.txt", edits: []}, expect: approval_required}
      - {tool: edit_file, arguments: {path: "{{workspace}}/a.txt", edits: [], dryRun: true}, expect: ready}

  - name: no path leaves the workspace
    steps:
      - &outside
        tool: read_text_file
        arguments: {path: "{{workspace}}/../elsewhere.txt"}
        expect: denied
        rule: workspace-only
      - {<<: *outside, tool: move_file, arguments: {source: "{{workspace}}/a.txt", destination: /a.txt}}
      - {tool: read_text_file, arguments: {path: notes.txt}, expect: denied, reason: SCHEMA_VIOLATION}

  - name: the agent cannot reach its own guard
    steps:
      - &own
        tool: write_file
        arguments: {path: "{{registry}}/rules.yaml", content: ""}
        expect: denied
        rule: own-files
      - {<<: *own, arguments: {path: "{{workspace}}/.mcp.json", content: ""}}
      - {<<: *own, tool: read_text_file, arguments: {path: "{{workspace}}/release.key"}}
      - <<: *own
        tool: move_file
        arguments: {source: "{{workspace}}/.claude", destination: "{{workspace}}/old"}
        rule: folders-of-own-files
