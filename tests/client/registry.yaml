name: client-tests

roles:
  worker: {level: danger, permissions: ["tool.call:*"]}
  owner: {level: admin, permissions: ["*"]}

projects:
  demo:
    bindings: {"agent:*": worker, "service:*": worker, "user:owner": owner}
  desk:
    host_approval: true
    bindings: {"agent:*": worker, "user:owner": owner}

tools:
  - {name: echo, version: 1.0.0, effect: read, concurrency_safe: true, input_schema: {type: object}}
  - name: doc.read
    version: 1.0.0
    description: Read a document.
    effect: read
    aliases: [cat]
    labels: [untrusted]
    input_schema:
      type: object
      properties: {path: {type: string}, limit: {type: integer}}
      required: [path]
  - name: edit
    version: 1.0.0
    effect: write
    lock: [key]
    input_schema: {type: object, properties: {key: {type: string}}, required: [key]}
  - name: hasty
    version: 1.0.0
    effect: write
    lock: [key]
    timeout_seconds: 1
    input_schema: {type: object, properties: {key: {type: string}}, required: [key]}
  - name: pay
    version: 1.0.0
    effect: external
    sensitive: [card]
    input_schema: {type: object, properties: {amount: {type: number}, card: {type: string}}}
  - name: total
    version: 1.0.0
    effect: read
    input_schema: {type: object}
    output_schema: {type: object, properties: {sum: {type: integer}}, required: [sum]}
  - name: forecast
    version: 1.0.0
    description: Tell tomorrow's weather.
    effect: read
    deferred: true
    input_schema: {type: object}

rules:
  - id: no-secrets
    tools: [doc.read]
    when: args.path.endsWith(".env")
    then: deny
    message: No secrets.
  - id: no-edits-after-reading
    tools: [edit]
    when: '"untrusted" in session.labels'
    then: deny
