# Reading in the workspace is ready, changing a file there needs approval, and all else is denied.
rules:
  # If you keep admitd's state, keys or sockets under other names, add them.
  - id: own-files
    except: [list_allowed_directories]
    when: |
      paths.exists(p,
        {{protected}})
    then: deny
    message: This belongs to admitd or to the agent's settings. Ask the user.

  - id: folders-of-own-files
    tools: [move_file]
    when: |
      paths.exists(p, path_within("{{registry}}", p) ||
        path_matches(p.lowerAscii(), ["**/.claude", "**/.gemini", "**/.codex"]))
    then: deny
    message: This folder holds admitd's registry or the agent's settings.

  - id: workspace-only
    except: [list_allowed_directories]
    when: |
      size(paths) == 0 || !paths.all(p, path_within(p, "{{workspace}}"))
    then: deny
    message: "Only files under {{workspace}} may be used."

  - id: harmless-changes
    tools: [create_directory, edit_file]
    when: tool.name == "create_directory" || has(args.dryRun) && args.dryRun
    then: allow
