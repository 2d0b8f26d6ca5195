name: notes

roles:
  reader: {level: read, permissions: ["tool.call:*"]}

projects:
  notes:
    bindings:
      agent:writer: reader

rules:
  - id: no-secrets
    tools: [count_words]
    when: path_matches(args.path, ["**/.env"])
    then: deny
    message: Files with secrets may not be read.
