name: filesystem

roles:
  coder: {level: danger, permissions: ["tool.call:*"]}
  owner: {permissions: ["approve:*"]}

projects:
  app:
    bindings:
      agent:coder: coder
      user:owner: owner

rules:
  # A tool with no marked path is denied too, so one that the server adds later starts closed.
  - id: inside-the-project
    except: [list_allowed_directories]
    when: 'size(paths) == 0 || !paths.all(p, path_within(p, "/srv/project"))'
    then: deny
    message: Only files under /srv/project may be used.
