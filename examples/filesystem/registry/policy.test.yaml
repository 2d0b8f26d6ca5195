caller: {project: app, subject: agent:coder, cwd: /srv/project}

tests:
  - name: reading inside is ready
    steps:
      - {tool: read_text_file, arguments: {path: /srv/project/README.md}, expect: ready}
      - {tool: list_directory, arguments: {path: .}, expect: ready}
      - {tool: read_multiple_files, arguments: {paths: [a.txt, src/../b.txt]}, expect: ready}
      - {tool: list_allowed_directories, expect: ready}

  - name: writing inside needs approval
    tool: move_file
    arguments: {source: a.txt, destination: docs/a.txt}
    expect: approval_required

  - name: no spelling of a path gets out
    steps:
      - &denied
        tool: read_text_file
        arguments: {path: ../other/secret}
        expect: denied
        rule: inside-the-project
      - {<<: *denied, arguments: {path: /srv/project/../../etc/passwd}}
      - {<<: *denied, arguments: {path: /srv/project-old/secret}}
      - {<<: *denied, arguments: {path: ~/.ssh/id_ed25519}}
      - {<<: *denied, arguments: {path: notes.txt}, caller: {cwd: ""}}

  - name: one path outside spoils a call
    steps:
      - {<<: *denied, tool: read_multiple_files, arguments: {paths: [a.txt, /etc/passwd]}}
      - {<<: *denied, tool: move_file, arguments: {source: a.txt, destination: /tmp/a.txt}}
      - {<<: *denied, tool: move_file, arguments: {source: /etc/passwd, destination: a.txt}}

  - name: every tool is covered
    steps:
      - {<<: *denied, tool: read_file, arguments: {path: /etc}}
      - {<<: *denied, tool: read_text_file, arguments: {path: /etc}}
      - {<<: *denied, tool: read_media_file, arguments: {path: /etc}}
      - {<<: *denied, tool: list_directory, arguments: {path: /etc}}
      - {<<: *denied, tool: list_directory_with_sizes, arguments: {path: /etc}}
      - {<<: *denied, tool: directory_tree, arguments: {path: /etc}}
      - {<<: *denied, tool: get_file_info, arguments: {path: /etc}}
      - {<<: *denied, tool: search_files, arguments: {path: /etc, pattern: "*.pem"}}
      - {<<: *denied, tool: create_directory, arguments: {path: /etc}}
      - {<<: *denied, tool: write_file, arguments: {path: /etc, content: x}}
      - {<<: *denied, tool: edit_file, arguments: {path: /etc, edits: []}}
