name: operations

roles:
  worker: {level: danger, permissions: ["tool.call:*"]}
  on-call: {permissions: ["approve:*"]}
  viewer: {permissions: ["tool.call:read_file"]}

projects:
  shop:
    bindings: {"agent:*": worker, "user:owner": on-call, "user:guest": viewer}
  lab:
    bindings: {"agent:*": worker}

tools:
  - name: read_file
    version: 1.0.0
    description: Read a text file.
    effect: read
    paths: [path]
    input_schema: {type: object, properties: {path: {type: string}}, required: [path]}
  - name: run_sql
    version: 2.1.0
    description: Run statements on a database.
    effect: write
    risk: critical
    sensitive: [password, /replicas/*/password]
    input_schema:
      type: object
      properties:
        database: {type: string}
        sql: {type: string}
        password: {type: string, pattern: "^[a-z0-9-]+$"}
        replicas: {type: array}
        timeout_seconds: {type: integer}
  - name: refund
    version: 1.0.0
    description: Refund part or all of an order.
    effect: external
    risk: high
    input_schema: {type: object}
  - name: send_email
    version: 1.3.0
    description: Send a message to a customer.
    effect: external
    risk: medium
    input_schema: {type: object}

rules:
  - id: workspace-only
    tools: [read_file]
    when: '!path_within(args.path, "/srv/shop")'
    then: deny
    message: Only files under /srv/shop can be read.
  - id: production-writes
    tools: [run_sql]
    then: ask
    message: Changes to a production database need a person.
