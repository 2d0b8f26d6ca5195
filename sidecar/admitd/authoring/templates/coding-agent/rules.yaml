# Everyday work in the project is ready. What no rule allows needs approval, unless it only reads.
# The workspace is the folder that the agent was started in.
rules:
  - id: edits
    tools: [write_file, enter_worktree]
    then: allow

  - id: patches
    tools: [apply_patch]
    when: has(facts.real_paths) && size(facts.real_paths) > 0
    then: allow

  - id: outside-the-workspace
    tools: [read_file, search_files, write_file, apply_patch, shell, enter_worktree]
    when: |
      !(has(facts.real_paths) ? facts.real_paths : paths).all(p,
        path_within(p, has(facts.workspace) ? facts.workspace : caller.cwd) ||
        path_matches(p, ["**/.claude/plans/*", "**/.gemini/tmp/**/plans/*"]) ||
        tool.effect == "read" && path_matches(p, ["/usr/**", "**/site-packages/**",
          "**/node_modules/**", "**/.cargo/registry/**", "**/go/pkg/mod/**"]))
    then: ask
    message: This is outside the workspace.

  - id: secrets
    tools: [read_file, search_files, write_file, apply_patch, shell]
    when: |
      (paths + (has(facts.real_paths) ? facts.real_paths : [])).exists(p,
        path_matches(p.lowerAscii(), ["**/.env", "**/.env.*", "**/*.pem", "**/.ssh/**", "**/.aws/**",
          "**/.kube/**", "**/.gnupg/**", "**/.netrc", "**/.npmrc", "**/.git-credentials"]) &&
        !path_matches(p, ["**/*.example", "**/*.sample"])) ||
      tool.name == "shell" && args.command.matches(
        r'(^|[\s/"\x27=<])\.(env(\.(local|dev|prod)\w*)?|ssh|aws|kube|gnupg|netrc|npmrc)($|[^\w.-])') ||
      tool.name == "shell" && args.command.matches(r'[\w*]\.(key|pem)($|[\s;&|<>])')
    then: ask
    message: This may hold a secret.

  - id: files-that-run-later
    tools: [write_file, apply_patch]
    when: |
      (paths + (has(facts.real_paths) ? facts.real_paths : [])).exists(p,
        path_matches(p.lowerAscii(), ["**/.git/**", "**/.*shrc", "**/.*profile", "**/.envrc",
          "**/.claude/agents/**", "**/.claude/skills/**", "**/.claude/commands/**",
          "**/.claude/plugins/**", "**/.gemini/extensions/**", "**/.gemini/policies/**",
          "**/.gemini/.env", "**/.codex/rules/**"]))
    then: ask
    message: Git, the shell or the agent acts on this file by itself.

  # Builds and tests run code that the agent wrote. Take them out if that must be approved.
  - id: everyday-commands
    tools: [shell]
    when: |
      commands_all(args.command, [
        "cd", "pwd", "ls", "tree", "find", "cat", "head", "tail", "nl", "wc", "grep", "rg", "sed -n",
        "sort", "uniq $", "uniq -c $", "cut", "tr", "diff", "comm", "jq", "file", "stat", "du", "df",
        "basename", "dirname", "realpath", "which", "type", "command -v", "echo", "printf", "date",
        "whoami", "uname", "true", "false", "test", "[", "sleep", "timeout", "time", "mkdir", "touch",
        "xargs", "apply_patch", "column", "sha256sum", "id", "set -e $", "set -euo pipefail $",
        "git status", "git diff", "git log", "git show", "git blame", "git grep", "git ls-files",
        "git rev-parse", "git merge-base", "git describe", "git --no-pager diff",
        "git --no-pager log", "git --no-pager show", "git branch $", "git branch -a $",
        "git branch --show-current", "git remote -v $", "git stash list", "git fetch $",
        "git fetch origin $", "git add", "git commit", "git switch -c", "git checkout -b",
        "git worktree list", "git worktree add", "git stash show", "git tag $", "git config --get",
        "gh pr list", "gh pr view", "gh pr diff", "gh issue list", "gh issue view", "gh run view",
        "make $", "make all $", "make build $", "make test $", "make lint $", "make check $",
        "pytest", "python -m pytest", "python3 -m pytest", "uv run pytest", "ruff", "mypy",
        ".venv/bin/pytest", ".venv/bin/python -m pytest", "uv run ruff", "uv run mypy", "pip list",
        "npm test", "npm run test", "npm run build", "npm run lint", "npm run typecheck", "npm ls",
        "pnpm test", "yarn test", "tsc", "eslint", "prettier", "npx tsc", "npx eslint",
        "npx prettier", "npx jest", "npx vitest", "mvn test $", "./gradlew test $", "dotnet test",
        "cargo build", "cargo check", "cargo test", "cargo clippy", "cargo fmt",
        "go build", "go test", "go vet", "go fmt", "gofmt",
        "python --version", "python3 --version", "node --version", "go version"])
    then: allow

  - id: everyday-commands-that-do-more
    tools: [shell]
    when: |
      args.command.matches(r'\bfind\b[^|;&]*\s-(delete|fprint|fls)|\b(sort|tree)\b[^|;&]*\s-[a-z]*o') ||
      args.command.matches(r'\bsed\b[^|;&]*\s-(-in-place|[a-zA-Z]*i)|\bgit\b[^|;&]*\s-O') ||
      args.command.matches(r'\s--(output|pre|compress-program|open-files-in-pager)(=|\s|$)') ||
      has(args.dangerouslyDisableSandbox) && args.dangerouslyDisableSandbox != false
    then: ask
    message: An option here writes files, runs a program or leaves the sandbox.

  # A rough check of each word: it cannot follow variables or links.
  - id: commands-outside-the-workspace
    tools: [shell]
    when: |
      args.command.split(" ").exists(word,
        word.matches(r'^["\x27<]?(~|\$\{?HOME|\.\.(/|$)|/(etc|home|root|Users|var|proc|opt|srv|mnt)\b)') &&
        !word.split("\"").exists(part, part.matches(r'^(/|\.\.)') &&
          path_within(part, has(facts.workspace) ? facts.workspace : caller.cwd)))
    then: ask
    message: This names a path outside the workspace.

  # Gemini CLI puts its addresses in a prompt.
  - id: documentation-sites
    tools: [web_fetch]
    when: |
      [has(args.url) ? [args.url] : has(args.prompt) ? args.prompt.split(" ").filter(w, w.contains("//")) : []]
        .all(urls, size(urls) > 0 && urls.all(url, host_in(url, [
          "developer.mozilla.org", "docs.python.org", "doc.rust-lang.org", "go.dev", "nodejs.org"])))
    then: allow

  - id: leaving-a-worktree
    tools: [exit_worktree]
    when: '!has(args.discard_changes) || !args.discard_changes'
    then: allow
