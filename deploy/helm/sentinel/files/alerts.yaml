# Alerts about SENTINEL itself. Send them to a person, and not only to SENTINEL.
# A counter's first event makes its series, which increase() misses: `unless ... offset` sees it.
groups:
  - name: sentinel
    rules:
      - alert: SentinelServiceDown
        expr: |
          label_replace(absent(up{job="sentinel-controller"} == 1), "job", "sentinel-controller", "", "")
          or label_replace(absent(up{job="sentinel-investigator"} == 1), "job", "sentinel-investigator", "", "")
          or label_replace(absent(up{job="sentinel-executor"} == 1), "job", "sentinel-executor", "", "")
          or label_replace(absent(up{job="sentinel-audit"} == 1), "job", "sentinel-audit", "", "")
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} answers. Its log says why."
      - alert: SentinelBusUnreachable
        expr: max by (subject) (sentinel_consumer_ready) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Nothing consumes {{ $labels.subject }}. Check NATS and the service's password."
      - alert: SentinelStoreUnreachable
        expr: |
          time() - max by (job) (
            sentinel_outbox_read_timestamp_seconds{job=~"sentinel-(controller|executor)"}
          ) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has not read the store for over a minute. Check PostgreSQL."
      - alert: SentinelOutboxLagging
        expr: max by (job) (max_over_time(sentinel_outbox_lag_seconds[2m])) > 60
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} holds unsent work. A stream is full, or audit is not chaining."
      - alert: SentinelQueueBacklog
        expr: max by (subject) (sentinel_queue_messages) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} has not drained in ten minutes. Add replicas of its consumer."
      - alert: SentinelInvestigationsQueued
        expr: max(sentinel_investigations{activity="queued"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Investigations wait for room. Add investigators and raise policy.max_investigating.
      - alert: SentinelOutcomeUnknown
        expr: max(sentinel_investigations{activity="needs_person"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An operation holds its service until a person runs `sentinel settle`.
      - alert: SentinelSourceFailing
        expr: |
          sum by (tool) (rate(sentinel_tool_calls_total{outcome=~"timeout|broken|rate_limited|denied"}[15m]))
          / sum by (tool) (rate(sentinel_tool_calls_total[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most calls of {{ $labels.tool }} fail. Run `sentinel doctor`."
      - alert: SentinelModelFailing
        expr: |
          sum(rate(sentinel_model_jobs_total{outcome="failed"}[15m]))
          / sum(rate(sentinel_model_jobs_total[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most of the model's jobs fail, so only the built-in reasoner diagnoses.
      - alert: SentinelMessagesQuarantined
        expr: |
          increase(sentinel_messages_total{outcome="quarantined"}[15m]) > 0
          or (sentinel_messages_total{outcome="quarantined"} unless sentinel_messages_total offset 15m)
          or increase(sentinel_alerts_total{outcome="rejected"}[15m]) > 0
          or (sentinel_alerts_total{outcome="rejected"} > 0 unless sentinel_alerts_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: An alert may have been missed. Run `sentinel quarantine list`.
      - alert: SentinelApprovalRefused
        expr: |
          increase(sentinel_response_events_total{measure="approval_bypass_attempts"}[15m]) > 0
          or (sentinel_response_events_total{measure="approval_bypass_attempts"} unless sentinel_response_events_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: Someone tried to approve without the authority. The Investigation's timeline names them.
