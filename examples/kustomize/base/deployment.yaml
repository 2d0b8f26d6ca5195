apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  replicas: 1  # with more, each pod has limits and approvals of its own: see ../postgres
  selector:
    matchLabels:
      app.kubernetes.io/name: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: agent
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # a Service named admitd-metrics would set ADMITD_METRICS_PORT
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532  # the group of the agent socket; both containers are in it
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault

      initContainers:
        - name: admitd
          image: admitd
          restartPolicy: Always  # a native sidecar: starts before the agent, stops after it
          args:
            - serve
            - --snapshot=/etc/admitd/snapshot/registry.snapshot
            - --trust=/etc/admitd/trust
            - --socket=/run/admitd/agent.sock=notes/agent:writer  # PATH=PROJECT/SUBJECT
            - --health-port=:8081
            - --metrics-port=:9464
            - --audit-max-size=256MiB
          env:  # variables, so that commands under `kubectl exec` find them too
            - name: ADMITD_STATE
              value: /var/lib/admitd/state
            - name: ADMITD_ADMIN_SOCKET
              value: /tmp/admin.sock
          ports:
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 9464}
          startupProbe:  # holds the agent back until a call can be decided
            httpGet: {path: /readyz, port: health}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:  # a restart would mend neither an expired snapshot nor a lost database
            httpGet: {path: /livez, port: health}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi, ephemeral-storage: 1Gi}
            limits: {memory: 256Mi}
          securityContext:
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Whole folders: a subPath mount is never updated.
            - {name: snapshot, mountPath: /etc/admitd/snapshot, readOnly: true}
            - {name: trust, mountPath: /etc/admitd/trust, readOnly: true}
            - {name: socket, mountPath: /run/admitd}
            - {name: state, mountPath: /var/lib/admitd}
            - {name: admitd-tmp, mountPath: /tmp}

      containers:
        - name: agent
          image: agent
          env:
            - name: ADMITD_SOCKET
              value: /run/admitd/agent.sock
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 1000  # `node` in the Node images
            runAsGroup: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Read-only: the agent can connect to the socket, but not replace it.
            - {name: socket, mountPath: /run/admitd, readOnly: true}
            - {name: agent-tmp, mountPath: /tmp}

      volumes:
        - name: snapshot
          configMap: {name: admitd-snapshot}
        - name: trust
          configMap: {name: admitd-trust}
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: state
          emptyDir: {sizeLimit: 1Gi}
        - name: admitd-tmp
          emptyDir: {sizeLimit: 128Mi}
        - name: agent-tmp
          emptyDir: {sizeLimit: 1Gi}
