# What the policy must decide. `admitd test` runs these; `admitd build` skips them.
caller: {project: demo, subject: agent:assistant}

tests:
  - name: reading and staging are ready
    steps:
      - {tool: git_status, arguments: &repo {repo_path: "{{workspace}}"}, expect: ready}
      - {tool: git_add, arguments: {<<: *repo, files: [main.py]}, expect: ready}

  - name: committing, switching and staging everything need approval
    steps:
      - {tool: git_commit, arguments: {<<: *repo, message: Fix it}, expect: approval_required}
      - {tool: git_checkout, arguments: {<<: *repo, branch_name: main}, expect: approval_required}
      - {tool: git_add, arguments: {<<: *repo, files: [.]}, expect: approval_required, rule: named-files-only}

  - name: other repositories are denied
    tool: git_log
    arguments: {repo_path: "{{workspace}}/../elsewhere"}
    expect: denied
    rule: workspace-only

  - name: a revision is not an option
    tool: git_diff
    arguments: {<<: *repo, target: --output=main.py}
    expect: denied
    reason: SCHEMA_VIOLATION

  - name: the agent cannot reach its own guard
    steps:
      - {tool: git_add, arguments: {<<: *repo, files: [release.key]}, expect: denied, rule: own-files}
      - {tool: git_status, arguments: {repo_path: "{{registry}}"}, expect: denied, rule: own-files}
