# Reading, staging and making branches are ready. A commit runs git's hooks and a checkout
# replaces files, so those need approval.
rules:
  # If you keep admitd's state, keys or sockets under other names, add them.
  - id: own-files
    when: |
      (paths + (has(args.files) ? args.files : []).map(f, f.startsWith("/") ? f : args.repo_path + "/" + f)).exists(p,
        {{protected}})
    then: deny
    message: This belongs to admitd or to the agent's settings. Ask the user.

  - id: workspace-only
    when: |
      size(paths) == 0 || !paths.all(p, path_within(p, "{{workspace}}"))
    then: deny
    message: "Only repositories under {{workspace}} may be used."

  - id: easy-to-undo
    tools: [git_add, git_reset, git_create_branch]
    then: allow

  # A diff shows whatever is staged, so a pattern could read a key.
  - id: named-files-only
    tools: [git_add]
    when: args.files.exists(f, f.matches(r'^[-:]|[*?\[\\]|(^|/)\.{0,2}$'))
    then: ask
    message: This stages files without naming each one.
