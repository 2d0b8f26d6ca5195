# Who may call and approve what.
name: starter

roles:
  worker: {level: write, permissions: ["tool.call:*"]}
  owner: {level: admin, permissions: ["tool.call:*", "approve:*"]}

projects:
  demo:
    bindings:
      agent:assistant: worker
      user:owner: owner
