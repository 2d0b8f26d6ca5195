# What the policy must decide. `admitd test` runs these; `admitd build` skips them.
caller: {project: demo, subject: agent:assistant}

tests:
  - name: a listed site is used freely
    steps:
      - {tool: browser_navigate, arguments: {url: "https://www.example.com/"}, expect: ready}
      - {tool: browser_click, arguments: {target: e3}, expect: ready}
      - {tool: browser_tabs, arguments: {action: list}, expect: ready}

  - name: no other address is opened
    steps:
      - &other
        tool: browser_navigate
        arguments: {url: "https://example.com.other.test/"}
        expect: denied
        rule: listed-sites
      - {<<: *other, arguments: {url: "https://example.com@other.test/"}}
      - {<<: *other, arguments: {url: "file:///etc/passwd"}}
      - {<<: *other, arguments: {url: "http://localhost:8080/"}}
      - {<<: *other, tool: browser_tabs, arguments: {action: new, url: "https://other.test/"}}

  - name: no script is run, and no file is written
    steps:
      - {tool: browser_evaluate, arguments: {function: "() => 1"}, expect: denied, reason: UNKNOWN_TOOL}
      - {tool: browser_snapshot, arguments: {filename: .mcp.json}, expect: denied, reason: SCHEMA_VIOLATION}

  - name: an upload needs approval, and is never one of admitd's files
    steps:
      - {tool: browser_file_upload, arguments: {paths: [/photos/cat.png]}, expect: approval_required}
      - {tool: browser_file_upload, arguments: {paths: [/keys/release.key]}, expect: denied, rule: own-files}
