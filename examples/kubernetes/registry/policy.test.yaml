caller: {project: shop, subject: agent:operator}

tests:
  - name: reading in the namespace is ready
    steps:
      - {tool: pods_list_in_namespace, arguments: {namespace: shop}, expect: ready}
      - {tool: pods_top, arguments: {namespace: shop, all_namespaces: false}, expect: ready}
      - tool: resources_get
        arguments: {apiVersion: apps/v1, kind: Deployment, name: web, namespace: shop}
        expect: ready

  - name: changing it needs approval
    tool: pods_delete
    arguments: {name: web-0, namespace: shop}
    expect: approval_required

  - name: another namespace, or none, is denied
    steps:
      - &elsewhere
        tool: pods_log
        arguments: {name: etcd, namespace: kube-system}
        expect: denied
        rule: one-namespace
      - {<<: *elsewhere, tool: pods_exec, arguments: {name: web-0, command: [id]}}
      - {<<: *elsewhere, tool: events_list, arguments: {namespace: ""}}
      - {tool: pods_top, arguments: {namespace: shop}, expect: denied, rule: not-all-namespaces}

  - name: the cluster as a whole is out of reach
    steps:
      - {tool: pods_list, expect: denied, rule: no-cluster-wide-tools}
      - {tool: configuration_view, expect: denied, rule: no-cluster-wide-tools}
      - tool: pods_get
        arguments: {name: web-0, namespace: shop, context: production}
        expect: denied
        rule: one-cluster
      - tool: resources_delete
        arguments: {apiVersion: v1, kind: Namespace, name: billing, namespace: shop}
        expect: denied
        rule: namespaced-kinds

  - name: manifests for the namespace need approval
    steps:
      - tool: resources_create_or_update
        arguments:
          resource: |
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: web, namespace: shop}
            data: {greeting: hello}
            ---
            apiVersion: apps/v1
            kind: Deployment
            metadata: {name: web, namespace: shop}
            spec: {replicas: 2}
        expect: approval_required
      - tool: resources_create_or_update
        arguments:
          resource: '{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "shop"}}'
        expect: approval_required

  - name: a second document cannot go elsewhere
    <<: &refused {tool: resources_create_or_update, expect: denied, rule: manifests}
    arguments:
      resource: |
        {apiVersion: v1, kind: Pod, metadata: {name: a, namespace: shop}}
        ---
        {apiVersion: v1, kind: Pod, metadata: {name: b, namespace: kube-system}}

  - name: a manifest must name the namespace, once, in its own metadata
    steps:
      - <<: *refused
        arguments: {resource: "{apiVersion: v1, kind: Pod, metadata: {labels: {namespace: shop}}}"}
      - <<: *refused
        arguments: {resource: "{apiVersion: v1, kind: Pod, metadata: {namespace: a, namespace: shop}}"}

  - name: cluster-scoped kinds and lists are denied
    steps:
      - <<: *refused
        arguments:
          resource: |
            apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRoleBinding
            metadata: {name: admin, namespace: shop}
      - <<: *refused
        arguments:
          resource: |
            apiVersion: v1
            kind: Pod
            metadata: {namespace: shop}
            items: [{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: kube-system}}]

  - name: text that is no manifest is denied
    steps:
      - {<<: *refused, arguments: {resource: ""}}
      - {<<: *refused, arguments: {resource: "kind: [Pod"}}
