# Who may use the tools that the demo imports from mcp-server-git, and on what.
name: demo

roles:
  developer: {level: danger, permissions: ["tool.call:git_*"]}
  owner: {level: admin, permissions: ["approve:*"]}

projects:
  demo:
    bindings:
      agent:coder: developer
      user:owner: owner

rules:
  - id: one-repository
    tools: ["git_*"]
    when: '!path_within(args.repo_path, "/srv/app")'
    then: deny
    message: Only the repository in /srv/app may be used.
