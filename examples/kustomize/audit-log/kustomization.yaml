# Without PostgreSQL: a third container prints the audit log, for the cluster's log collector.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - target: {kind: Deployment, name: agent}
    patch: |
      - op: add
        path: /spec/template/spec/initContainers/-  # after admitd, which makes the log
        value:
          name: audit-log
          restartPolicy: Always
          command:  # told to stop, it takes two seconds more for the agent's last calls
            - sh
            - -c
            - trap 'sleep 2; exit' TERM; admitd audit export --state /var/lib/admitd/state --follow & wait
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 128Mi}
          securityContext:
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/admitd, readOnly: true}
      - op: copy
        from: /spec/template/spec/initContainers/0/image
        path: /spec/template/spec/initContainers/1/image
