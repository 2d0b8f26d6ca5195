# promtool test rules alerts.test.yaml
# Sidecar a has each fault, and sidecar b does not.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="admitd",instance="a"}'
        values: 1 0x9
      - series: 'up{job="admitd",instance="b"}'
        values: 1x10
    alert_rule_test:
      - {alertname: AdmitdDown, eval_time: 2m, exp_alerts: []}
      - alertname: AdmitdDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: admitd, instance: a, severity: critical}
            exp_annotations:
              summary: The sidecar does not answer, so its agent may be unable to run tools.

  - interval: 1m
    input_series:
      - series: 'admitd_ready{job="admitd",instance="a"}'
        values: 1 0x9
      - series: 'admitd_ready{job="admitd",instance="b"}'
        values: 1 0 1x8
    alert_rule_test:
      - {alertname: AdmitdNotReady, eval_time: 1m, exp_alerts: []}
      - alertname: AdmitdNotReady
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: admitd, instance: a, severity: critical}
            exp_annotations:
              summary: Every call is denied. `admitd status` says why.

  - interval: 1m
    input_series:
      - series: 'admitd_decisions_total{job="admitd",instance="a",outcome="denied",reason="unavailable"}'
        values: 0+1x10
      - series: 'admitd_decisions_total{job="admitd",instance="b",outcome="denied",reason="unavailable"}'
        values: 0 5x9
    alert_rule_test:
      - {alertname: AdmitdCallsUnavailable, eval_time: 3m, exp_alerts: []}
      - alertname: AdmitdCallsUnavailable
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: admitd, instance: a, outcome: denied, reason: unavailable, severity: warning}
            exp_annotations:
              summary: Calls are denied because the snapshot or the store cannot be used.

  - interval: 1m
    input_series:
      - series: 'admitd_snapshot_current{job="admitd",instance="a"}'
        values: 0x20
      - series: 'admitd_snapshot_current{job="admitd",instance="b"}'
        values: 0x10 1x9
    alert_rule_test:
      - {alertname: AdmitdSnapshotBehind, eval_time: 10m, exp_alerts: []}
      - alertname: AdmitdSnapshotBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: admitd, instance: a, severity: warning}
            exp_annotations:
              summary: The snapshot on offer is refused or out of reach. Policy changes do not arrive.

  - interval: 1m
    input_series:
      - series: 'admitd_snapshot_expiry_timestamp_seconds{job="admitd",instance="a"}'
        values: 259500x10
      - series: 'admitd_snapshot_expiry_timestamp_seconds{job="admitd",instance="b"}'
        values: 2592000x10
    alert_rule_test:
      - {alertname: AdmitdSnapshotExpiring, eval_time: 4m, exp_alerts: []}
      - alertname: AdmitdSnapshotExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: admitd, instance: a, severity: warning}
            exp_annotations:
              summary: The snapshot is near or past its expiry. Publish a new one.

  - interval: 1m
    input_series:
      - series: 'admitd_snapshot_sequence{job="admitd",instance="a"}'
        values: 1x30
      - series: 'admitd_snapshot_sequence{job="admitd",instance="b"}'
        values: 1x4 2x25
    alert_rule_test:
      - {alertname: AdmitdFleetSplit, eval_time: 15m, exp_alerts: []}
      - alertname: AdmitdFleetSplit
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: admitd, severity: warning}
            exp_annotations:
              summary: Sidecars are on different snapshots.

  - interval: 1m
    input_series:
      - series: 'admitd_decisions_total{job="admitd",instance="a",outcome="denied",reason="rule"}'
        values: 0+10x20 300+100x20
      - series: 'admitd_decisions_total{job="admitd",instance="b",outcome="ready",reason="none"}'
        values: 0+100x41
    alert_rule_test:
      - {alertname: AdmitdManyDenials, eval_time: 20m, exp_alerts: []}
      - alertname: AdmitdManyDenials
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: admitd, severity: warning}
            exp_annotations:
              summary: Over a quarter of calls are denied. A rule or an agent may have gone wrong.

  - interval: 1m
    input_series:
      - series: 'admitd_admit_duration_seconds_bucket{job="admitd",instance="a",le="0.1"}'
        values: 0+50x20
      - series: 'admitd_admit_duration_seconds_bucket{job="admitd",instance="a",le="1.0"}'
        values: 0+100x20
      - series: 'admitd_admit_duration_seconds_bucket{job="admitd",instance="a",le="+Inf"}'
        values: 0+100x20
      - series: 'admitd_admit_duration_seconds_bucket{job="admitd",instance="b",le="0.1"}'
        values: 0+100x20
      - series: 'admitd_admit_duration_seconds_bucket{job="admitd",instance="b",le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - {alertname: AdmitdSlow, eval_time: 5m, exp_alerts: []}
      - alertname: AdmitdSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: admitd, instance: a, severity: warning}
            exp_annotations:
              summary: The slowest decisions take over 100 ms. Look at the store and the CPU limit.

  - interval: 1m
    input_series:
      - series: 'admitd_webhook_backlog{job="admitd",instance="a"}'
        values: 0 1x20
      - series: 'admitd_webhook_backlog{job="admitd",instance="b"}'
        values: 0x13 1x6
    alert_rule_test:
      - {alertname: AdmitdWebhookFailing, eval_time: 5m, exp_alerts: []}
      - alertname: AdmitdWebhookFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: admitd, instance: a, severity: warning}
            exp_annotations:
              summary: Approvers are not told of new requests. See `admitd approvals list`.

  - interval: 1m
    input_series:
      - series: 'admitd_webhook_messages_total{job="admitd",instance="a",result="dropped"}'
        values: 0x5 1x5
      - series: 'admitd_webhook_messages_total{job="admitd",instance="b",result="delivered"}'
        values: 0+1x10
    alert_rule_test:
      - {alertname: AdmitdWebhookFailing, eval_time: 4m, exp_alerts: []}
      - alertname: AdmitdWebhookFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: admitd, instance: a, severity: warning}
            exp_annotations:
              summary: Approvers are not told of new requests. See `admitd approvals list`.
