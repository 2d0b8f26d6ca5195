# Keeps the agent away from its own guard. Under one user id, this is only a guard rail.
# If you keep admitd's state, keys, sockets or registry under other names, add them to both lists.
rules:
  - id: own-files
    tools: [read_file, search_files, write_file, apply_patch, shell, enter_worktree]
    when: |
      (paths + (has(facts.real_paths) ? facts.real_paths : [])).exists(p,
        {{protected}})
    then: deny
    message: This belongs to admitd or to the agent's settings. Ask the user.

  - id: own-files-in-commands
    tools: [shell]
    when: |
      !commands_all(args.command, ["git commit -m", "git commit -am"]) && (
        args.command.contains("{{registry}}") ||
        args.command.matches("(^|[\\s\"'=<>])(\\.\\.?/)*{{registry_pattern}}/") ||
        args.command.matches("\\b(cd|mv|rm|ln)\\s([^;&|]*\\s)?(\\./)?{{registry_pattern}}($|[\\s;&|])") ||
        args.command.lowerAscii().matches(r'\.admitd|/(etc|lib|run|bin|site-packages)/admitd\b') ||
        args.command.lowerAscii().matches(r'(agent|admin|admitd)\.sock|(release|receipt|sealing)\.(k|pub)') ||
        args.command.lowerAscii().matches(r'\b(snapshot\.json|(registry|good)\.snapshot|state\.db|floor\.json|mcp\.json)') ||
        args.command.lowerAscii().matches(r'(^|\W)\.(claude|gemini|codex)/?($|[\s"\x27;&|)*])') ||
        args.command.lowerAscii().matches(r'\.(claude|gemini|codex)/+(settings|hooks|config|trusted)') ||
        args.command.lowerAscii().matches(r'\.claude\.json|managed-settings|/etc/(gemini-cli|codex)'))
    then: deny
    message: This names a file of admitd or of the agent's settings. Ask the user.

  # The second half finds `python -m admitd`, `uvx admitd@1`, `import admitd` and the like.
  - id: own-commands
    tools: [shell]
    when: |
      commands_any(args.command, ["admitd"]) ||
      args.command.lowerAscii().matches(r'(^|[^\w.-]|-m)admitd($|[^\w/-])') &&
        !commands_all(args.command, ["git add", "git commit", "git log", "grep", "echo", "head"])
    then: deny
    message: Only the user may run admitd, and each command must be spelt out.
