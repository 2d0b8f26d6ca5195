# Approvals, limits, sessions, suspensions and the audit log are shared, and outlive the pods.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: agent
      spec:
        replicas: 3
        template:
          spec:
            initContainers:
              - name: admitd
                env:
                  - name: ADMITD_DATABASE
                    valueFrom:
                      secretKeyRef: {name: admitd-database, key: url}
