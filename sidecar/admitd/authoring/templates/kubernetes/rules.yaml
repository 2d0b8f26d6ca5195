# Reading in the namespace `sandbox` is ready, changing it needs approval, and all else is denied.
# These bound where objects are made, not what they do: use RBAC and Pod Security admission too.
rules:
  - id: one-namespace
    when: |
      (tool.name == "resources_create_or_update"
        ? parse_yaml(args.resource).map(doc, doc.metadata.namespace) : [args.namespace]
      ).exists(name, name != "sandbox")
    then: deny
    message: Set the namespace to sandbox.

  # For a cluster-wide kind, such as Node, the server ignores the namespace.
  - id: everyday-kinds
    tools: ["resources_*"]
    when: |
      (tool.name == "resources_create_or_update" ? parse_yaml(args.resource) : [args]).exists(doc,
        !(doc.apiVersion + "/" + doc.kind in ["v1/Pod", "v1/Service", "v1/ConfigMap",
          "apps/v1/Deployment", "apps/v1/StatefulSet", "batch/v1/Job", "batch/v1/CronJob"]))
    then: deny
    message: Only pods, their controllers, Services and ConfigMaps may be used.

  # Other fields could carry more objects (`items`), or a second spelling of `kind`.
  - id: plain-manifests
    tools: [resources_create_or_update]
    when: |
      size(parse_yaml(args.resource)) == 0 || parse_yaml(args.resource).exists(doc,
        doc.exists(field, !(field in ["apiVersion", "kind", "metadata", "spec", "data", "binaryData"])))
    then: deny
    message: Each document must be one plain object.

  # The sidecar's container, its commands and paths, and the ConfigMaps of its snapshot and keys.
  - id: own-objects
    effects: [external, execute]
    when: |
      (["name", "container", "image", "resource"].filter(key, key in args).map(key, args[key]) +
        (has(args.command) ? args.command : []) +
        (has(args.resource) ? parse_yaml(args.resource).map(doc, doc.metadata.name) : [])
      ).exists(text, text.lowerAscii().contains("admitd"))
    then: deny
    message: This belongs to admitd. Ask the user.
