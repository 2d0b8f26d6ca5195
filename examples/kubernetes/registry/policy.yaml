name: kubernetes

roles:
  operator: {level: danger, permissions: ["tool.call:*"]}
  owner: {permissions: ["approve:*"]}

projects:
  shop:
    bindings:
      agent:operator: operator
      user:owner: owner

rules:
  # Names what stays open, so a tool that the server adds later starts closed.
  - id: no-cluster-wide-tools
    except:
      - events_list
      - pods_delete
      - pods_exec
      - pods_get
      - pods_list_in_namespace
      - pods_log
      - pods_run
      - pods_top
      - resources_create_or_update
      - resources_delete
      - resources_get
      - resources_list
      - resources_scale
    then: deny
    message: This tool reaches beyond the namespace shop.

  - id: one-cluster
    when: has(args.context)
    then: deny
    message: Leave out context.

  # Without a namespace, the server uses its default one, or all of them.
  - id: one-namespace
    tools: [events_list, "pods_*", "resources_*"]
    except: [pods_list, resources_create_or_update]
    when: '!has(args.namespace) || args.namespace != "shop"'
    then: deny
    message: Set namespace to shop.

  # The server's default for all_namespaces is true.
  - id: not-all-namespaces
    tools: [pods_top]
    when: '!has(args.all_namespaces) || args.all_namespaces'
    then: deny
    message: Set all_namespaces to false.

  # For a cluster-scoped kind, such as Node or ClusterRole, the server ignores the namespace.
  - id: namespaced-kinds
    tools: [resources_get, resources_list, resources_delete, resources_scale]
    when: |
      !(args.apiVersion + "/" + args.kind in
        ["v1/Pod", "v1/Service", "v1/ConfigMap", "apps/v1/Deployment", "batch/v1/Job"])
    then: deny
    message: Only Pods, Services, ConfigMaps, Deployments and Jobs may be used.

  # A manifest that cannot be read, or lacks one of these fields, is denied too.
  - id: manifests
    tools: [resources_create_or_update]
    when: |
      size(parse_yaml(args.resource)) == 0 ||
      !parse_yaml(args.resource).all(doc,
        doc.metadata.namespace == "shop" &&
        doc.apiVersion + "/" + doc.kind in
          ["v1/Pod", "v1/Service", "v1/ConfigMap", "apps/v1/Deployment", "batch/v1/Job"] &&
        doc.all(field, field in ["apiVersion", "kind", "metadata", "spec", "data", "binaryData"]))
    then: deny
    message: >-
      Each document must be a Pod, Service, ConfigMap, Deployment or Job, with
      metadata.namespace set to shop.
