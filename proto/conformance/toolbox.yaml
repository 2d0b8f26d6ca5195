# The registry that the files in scenarios/ run against, as `service:runner` in project `demo`.
name: toolbox

roles:
  runner: {level: write, permissions: ["tool.call:*"]}

projects:
  demo:
    bindings:
      service:runner: runner

tools:
  - name: work
    version: 1.0.0
    description: Calls with the same key take turns. Never run twice.
    effect: write
    lock: [key]
    input_schema:
      type: object
      properties:
        n: {type: integer}
        key: {type: string}
        note: {type: string}
      required: [key]

  - name: hasty
    version: 1.0.0
    description: Has one second. Shares its lock with `work`.
    effect: write
    lock: [key]
    timeout_seconds: 1
    input_schema: {type: object, properties: {n: {type: integer}, key: {type: string}}}

  - name: lookup
    version: 1.0.0
    description: Safe to run again, and needs no lease.
    effect: read
    concurrency_safe: true
    retry_safe: true
    input_schema: {type: object, properties: {n: {type: integer}}}

  - name: total
    version: 1.0.0
    description: Has an output schema.
    effect: read
    input_schema: {type: object, properties: {n: {type: integer}}}
    output_schema: {type: object, properties: {sum: {type: integer}}, required: [sum]}

  - name: increment
    version: 1.0.0
    description: Adds one to the number in a file.
    effect: write
    paths: [path]
    lock: [path]
    input_schema: {type: object, properties: {path: {type: string}}, required: [path]}

rules:
  - id: no-vault
    tools: [work]
    when: args.key == "vault"
    then: deny
    message: The vault stays shut.
