# tools.json is written by `python agent.py registry/tools.json`.
name: notes

roles:
  writer: {level: write, permissions: ["tool.call:*"]}

projects:
  notes:
    bindings:
      agent:scribe: writer

rules:
  - id: stay-in-the-folder
    tools: ["*_note"]
    when: '!path_within(args.path, caller.cwd)'
    then: deny
    message: Notes stay in the working folder.
  - id: write-freely
    tools: [write_note]
    then: allow
