# The tools of the git MCP server (mcp-server-git).
tools:
  - name: git_status
    description: Show the branch, and which files are changed or staged.
    input_schema: &in_repo
      type: object
      required: [repo_path]
      properties:
        repo_path: &repo {type: string, pattern: ^/, description: The repository's absolute path.}
    <<: &read {version: 1.0.0, effect: read, paths: [repo_path], concurrency_safe: true, retry_safe: true}

  - <<: *read
    name: git_diff_unstaged
    description: Show the changes that are not staged.
    input_schema: &diff {<<: *in_repo, properties: {repo_path: *repo, context_lines: {type: integer}}}

  - <<: *read
    name: git_diff_staged
    description: Show the changes that the next commit would hold.
    input_schema: *diff

  - <<: *read
    name: git_diff
    description: Compare the working tree with a branch or a commit.
    input_schema:
      type: object
      required: [repo_path, target]
      properties:
        repo_path: *repo
        # Not an option, and not REVISION:FILE, which would get round the rules on paths.
        target: &revision {type: string, pattern: "^[^-:][^:]*$"}
        context_lines: {type: integer}

  - <<: *read
    name: git_log
    description: List commits, newest first.
    input_schema:
      <<: *in_repo
      properties:
        repo_path: *repo
        max_count: {type: integer}
        start_timestamp: &time {type: [string, "null"], description: A date or a time.}
        end_timestamp: *time

  - <<: *read
    name: git_show
    description: Show one commit with its changes.
    input_schema: {type: object, required: [repo_path, revision], properties: {repo_path: *repo, revision: *revision}}

  - <<: *read
    name: git_branch
    description: List branches, or only those with or without a commit.
    input_schema:
      type: object
      required: [repo_path, branch_type]
      properties:
        repo_path: *repo
        branch_type: {enum: [local, remote, all]}
        contains: &optional_revision {<<: *revision, type: [string, "null"]}
        not_contains: *optional_revision

  - name: git_add
    description: Stage files for the next commit.
    input_schema:
      type: object
      required: [repo_path, files]
      properties: {repo_path: *repo, files: {type: array, items: {type: string}}}
    <<: &write {version: 1.0.0, effect: write, paths: [repo_path], lock: [repo_path]}

  - <<: *write
    name: git_reset
    description: Unstage all changes. The files stay as they are.
    input_schema: *in_repo

  - <<: *write
    name: git_commit
    description: Commit what is staged.
    input_schema: {type: object, required: [repo_path, message], properties: {repo_path: *repo, message: {type: string}}}

  - <<: *write
    name: git_create_branch
    description: Make a branch, from the current one or from base_branch.
    input_schema: &branch
      type: object
      required: [repo_path, branch_name]
      properties: {repo_path: *repo, branch_name: *revision, base_branch: *optional_revision}

  - <<: *write
    name: git_checkout
    description: Switch to a branch.
    input_schema: {<<: *branch, properties: {repo_path: *repo, branch_name: *revision}}
