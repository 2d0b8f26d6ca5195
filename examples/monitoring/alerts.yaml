# Prometheus alerts for sidecars that are scraped under the job `admitd`.
groups:
  - name: admitd
    rules:
      - alert: AdmitdDown
        expr: up{job="admitd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The sidecar does not answer, so its agent may be unable to run tools.

      - alert: AdmitdNotReady
        expr: admitd_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Every call is denied. `admitd status` says why.

      # A store that comes and goes need not fail readiness for a whole minute.
      - alert: AdmitdCallsUnavailable
        expr: rate(admitd_decisions_total{reason="unavailable"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls are denied because the snapshot or the store cannot be used.

      - alert: AdmitdSnapshotBehind
        expr: admitd_snapshot_current == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The snapshot on offer is refused or out of reach. Policy changes do not arrive.

      # Three days suits snapshots that are built with `--expires 30d`.
      - alert: AdmitdSnapshotExpiring
        expr: admitd_snapshot_expiry_timestamp_seconds - time() < 3 * 86400
        labels: {severity: warning}
        annotations:
          summary: The snapshot is near or past its expiry. Publish a new one.

      # With several registries under one job, group by a label that tells them apart.
      - alert: AdmitdFleetSplit
        expr: max by (job) (admitd_snapshot_sequence) != min by (job) (admitd_snapshot_sequence)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Sidecars are on different snapshots.

      - alert: AdmitdManyDenials
        expr: |
          sum by (job) (rate(admitd_decisions_total{outcome="denied"}[10m]))
            / sum by (job) (rate(admitd_decisions_total[10m])) > 0.25
          and sum by (job) (increase(admitd_decisions_total{outcome="denied"}[10m])) > 50
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of calls are denied. A rule or an agent may have gone wrong.

      - alert: AdmitdSlow
        expr: histogram_quantile(0.99, rate(admitd_admit_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The slowest decisions take over 100 ms. Look at the store and the CPU limit.

      - alert: AdmitdWebhookFailing
        expr: |
          min_over_time(admitd_webhook_backlog[10m]) > 0
          or sum without (result) (increase(admitd_webhook_messages_total{result!="delivered"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Approvers are not told of new requests. See `admitd approvals list`.
