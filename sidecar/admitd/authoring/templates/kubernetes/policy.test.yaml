# What the policy must decide. `admitd test` runs these; `admitd build` skips them.
caller: {project: demo, subject: agent:assistant}

tests:
  - name: reading in the namespace is ready
    steps:
      - {tool: pods_log, arguments: &web {namespace: sandbox, name: web}, expect: ready}
      - {tool: resources_get, arguments: {<<: *web, apiVersion: apps/v1, kind: Deployment}, expect: ready}

  - name: changing it needs approval
    steps:
      - {tool: pods_exec, arguments: {<<: *web, command: [id]}, expect: approval_required}
      - &apply
        tool: resources_create_or_update
        arguments: {resource: "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: sandbox}}"}
        expect: approval_required

  - name: the rest of the cluster is out of reach
    steps:
      - {tool: pods_log, arguments: {name: etcd, namespace: kube-system}, expect: denied, rule: one-namespace}
      - {tool: pods_log, arguments: {<<: *web, context: production}, expect: denied, reason: SCHEMA_VIOLATION}
      - {tool: configuration_view, expect: denied, reason: UNKNOWN_TOOL}
      - {tool: resources_get, arguments: {<<: *web, apiVersion: v1, kind: Secret}, expect: denied, rule: everyday-kinds}

  - name: so it is from inside a manifest
    steps:
      - <<: *apply
        arguments: {resource: "{apiVersion: v1, kind: Service, metadata: {name: web}}"}
        expect: denied
        rule: one-namespace
      - <<: *apply
        arguments: {resource: "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: sandbox}, items: []}"}
        expect: denied
        rule: plain-manifests

  - name: the agent cannot reach its own guard
    steps:
      - &own
        tool: pods_exec
        arguments: {<<: *web, command: [sh, -c, admitd approvals approve ID]}
        expect: denied
        rule: own-objects
      - {<<: *own, tool: resources_delete, arguments: {<<: *web, apiVersion: v1, kind: ConfigMap, name: admitd-trust}}
