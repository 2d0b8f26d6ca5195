name: notes

roles:
  writer: { level: write, permissions: ["tool.call:*"] }

projects:
  notes:
    bindings:
      agent:writer: writer

rules:
  - id: notes-need-no-approval
    tools: [save_note]
    then: allow
  - id: no-secrets
    tools: [save_note]
    when: args.title.startsWith("secret")
    then: deny
    message: Secrets do not belong in notes.
