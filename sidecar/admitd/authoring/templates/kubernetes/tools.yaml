# The tools of kubernetes-mcp-server that can be kept to a namespace. The others are left out, so
# they are hidden and denied. So is the argument `context`, which would pick another cluster.
tools:
  - name: pods_list_in_namespace
    description: List the pods of a namespace.
    input_schema:
      type: object
      # Required, because without one the server takes its default namespace, or all of them.
      required: [namespace]
      properties: {namespace: &text {type: string}, labelSelector: *text, fieldSelector: *text}
    <<: &read {version: 1.0.0, effect: read, concurrency_safe: true, retry_safe: true}

  - <<: *read
    name: events_list
    description: List the events of a namespace.
    input_schema: {type: object, required: [namespace], properties: {namespace: *text, fieldSelector: *text}}

  - <<: *read
    name: pods_get
    description: Show one pod.
    input_schema: &pod {type: object, required: [namespace, name], properties: {namespace: *text, name: *text}}

  - <<: *read
    name: pods_log
    description: Show the last lines of a pod's log, or of its previous run.
    input_schema:
      <<: *pod
      properties: {namespace: *text, name: *text, container: *text, tail: {type: integer}, previous: {type: boolean}}

  - <<: *read
    name: pods_top
    description: Show the CPU and memory that pods use.
    input_schema:
      type: object
      required: [namespace, all_namespaces]  # the server's default is true
      properties: {namespace: *text, all_namespaces: {const: false}, name: *text, label_selector: *text}

  - <<: *read
    name: resources_list
    description: List the objects of one kind.
    input_schema:
      type: object
      required: [apiVersion, kind, namespace]
      properties: {apiVersion: *text, kind: *text, namespace: *text, labelSelector: *text, fieldSelector: *text}

  - <<: *read
    name: resources_get
    description: Show one object.
    input_schema: &object
      type: object
      required: [apiVersion, kind, namespace, name]
      properties: &names {apiVersion: *text, kind: *text, namespace: *text, name: *text}

  - name: resources_create_or_update
    description: Apply a manifest, in YAML or JSON. Each document names its namespace.
    input_schema: {type: object, required: [resource], properties: {resource: *text}}
    <<: &change {version: 1.0.0, effect: external, risk: high}

  - <<: *change
    name: resources_scale
    description: Show an object's number of replicas, or set it to scale.
    input_schema: {<<: *object, properties: {<<: *names, scale: {type: integer, minimum: 0}}}

  - <<: *change
    name: resources_delete
    description: Delete one object.
    input_schema: {<<: *object, properties: {<<: *names, gracePeriodSeconds: {type: integer}}}

  - <<: *change
    name: pods_delete
    description: Delete one pod.
    input_schema: *pod

  - <<: *change
    name: pods_run
    description: Start a pod from an image.
    input_schema:
      type: object
      required: [namespace, image]
      properties: {namespace: *text, image: *text, name: *text, port: {type: integer}}

  - <<: *change
    name: pods_exec
    description: Run a command in a pod.
    effect: execute
    input_schema:
      type: object
      required: [namespace, name, command]
      properties: {namespace: *text, name: *text, container: *text, command: {type: array, items: *text}}
