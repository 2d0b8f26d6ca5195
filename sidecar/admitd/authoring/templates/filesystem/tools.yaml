# The tools of the filesystem MCP server (@modelcontextprotocol/server-filesystem).
tools:
  - name: read_text_file
    description: Read a text file, or only its first (head) or last (tail) lines.
    input_schema:
      type: object
      required: [path]
      properties:
        # Absolute, because the server resolves a relative path against folders that admitd cannot see.
        path: &path {type: string, pattern: ^/, description: An absolute path.}
        head: {type: integer}
        tail: {type: integer}
    <<: &read {version: 1.0.0, effect: read, paths: [path], concurrency_safe: true, retry_safe: true}

  - <<: *read
    name: read_media_file
    description: Read an image or a sound file.
    input_schema: &one_path {type: object, required: [path], properties: {path: *path}}

  - <<: *read
    name: read_multiple_files
    description: Read several text files at once.
    paths: [paths]
    input_schema: {type: object, required: [paths], properties: {paths: {type: array, items: *path}}}

  - <<: *read
    name: list_directory
    description: List the files and folders in a folder.
    input_schema: *one_path

  - <<: *read
    name: list_directory_with_sizes
    description: List a folder, with the size of each file.
    input_schema: {<<: *one_path, properties: {path: *path, sortBy: {enum: [name, size]}}}

  - <<: *read
    name: directory_tree
    description: List a folder and all that is below it, as JSON.
    input_schema:
      <<: *one_path
      properties: {path: *path, excludePatterns: &globs {type: array, items: {type: string}}}

  - <<: *read
    name: search_files
    description: Find files below a folder by a glob, such as **/*.py.
    input_schema:
      type: object
      required: [path, pattern]
      properties: {path: *path, pattern: {type: string}, excludePatterns: *globs}

  - <<: *read
    name: get_file_info
    description: Give a file's size, times and permissions.
    input_schema: *one_path

  - <<: *read
    name: list_allowed_directories
    description: List the folders that the server was given.
    paths: []
    input_schema: {type: object, properties: {}}

  - name: create_directory
    description: Make a folder, and any that are missing above it.
    input_schema: *one_path
    <<: &write {version: 1.0.0, effect: write, paths: [path], lock: [path]}

  - <<: *write
    name: write_file
    description: Create a text file, or replace all of its content.
    input_schema: {type: object, required: [path, content], properties: {path: *path, content: {type: string}}}

  - <<: *write
    name: edit_file
    description: Replace passages of a text file, and return the diff. With dryRun, change nothing.
    input_schema:
      type: object
      required: [path, edits]
      properties:
        path: *path
        dryRun: {type: boolean}
        edits:
          type: array
          items:
            type: object
            required: [oldText, newText]
            properties: {oldText: {type: string}, newText: {type: string}}

  - <<: *write
    name: move_file
    description: Move or rename a file or a folder.
    paths: [source, destination]
    lock: [source, destination]
    input_schema: {type: object, required: [source, destination], properties: {source: *path, destination: *path}}
