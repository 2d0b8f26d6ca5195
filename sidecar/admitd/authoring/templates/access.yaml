# Who may call and approve what.
name: starter

roles:
  worker: {level: danger, permissions: ["tool.call:*"]}
  owner: {level: admin, permissions: ["tool.call:*", "approve:*"]}

projects:
  demo:
    # With true, the agent's own prompt asks for approval, and admitd takes its word for the answer.
    host_approval: false
    bindings:
      agent:assistant: worker
      user:owner: owner
