# The agent opens only the listed sites, and uses them freely. An upload needs approval.
rules:
  # A link or a redirect is followed after the check: give the server --allowed-origins as well.
  # The port does not count, so listing localhost would also open admitd's console.
  - id: listed-sites
    tools: [browser_navigate, browser_tabs]
    when: has(args.url) && !host_in(args.url, ["example.com", "*.example.com"])
    then: deny
    message: This site is not listed.

  - id: using-a-page
    except: [browser_file_upload]
    tools: ["browser_*"]
    then: allow

  # If you keep admitd's state, keys or sockets under other names, add them.
  - id: own-files
    tools: [browser_file_upload]
    when: |
      paths.exists(p,
        {{protected}})
    then: deny
    message: This belongs to admitd or to the agent's settings. Ask the user.
