extends: streaming
title: More channels go live than the encoders can keep up with

alerts:
  EncoderQueueDeep:
    started_at: -4m
    summary: More than 100 segments are waiting for an encoder.
    labels: {service: encoder, severity: critical}
    trouble: backlog

troubles:
  demand:
    began: -8m
    services:
      encoder:
        metrics: {queue_arrival_rate: 26, queue_completion_rate: 26, cpu_ratio: 0.72}
  # Troubles add up, so while both last the encoders finish 16 segments a second.
  too-few-workers:
    began: -8m
    cured_by: &enough
      - {service: encoder, replicas_at_least: 7}
    services:
      encoder:
        metrics: {queue_completion_rate: 2}
  backlog:
    began: -7m
    ramp_seconds: 3600
    recovery_seconds: 240
    cured_by: *enough
    services:
      encoder:
        metrics: {encoder_queue_depth: 36000}
