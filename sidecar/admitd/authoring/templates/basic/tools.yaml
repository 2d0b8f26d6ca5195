# What the tools are. `admitd import` writes such a file from an MCP server or a tool list.
tools:
  - name: read_file
    version: 1.0.0
    description: Read a text file.
    effect: read
    paths: [path]  # rules see these arguments as `paths`
    concurrency_safe: true
    retry_safe: true
    input_schema:
      type: object
      properties:
        path: {type: string}
      required: [path]

  - name: write_file
    version: 1.0.0
    description: Create or replace a text file.
    effect: write  # an agent needs approval for any effect but read, unless a rule allows it
    paths: [path]
    lock: [path]
    input_schema:
      type: object
      properties:
        path: {type: string}
        content: {type: string}
      required: [path, content]
