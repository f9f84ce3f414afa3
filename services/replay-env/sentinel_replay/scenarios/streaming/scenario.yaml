# A healthy live-video service, for scenarios to extend.
namespace: streaming
on_call: [maya, tomas]
incidents: []
chat: {incidents: []}

nodes:
  node-a: {metrics: {cpu_ratio: 0.38, memory_ratio: 0.45, "unit_active:kubelet": 1}}
  node-b: {metrics: {cpu_ratio: 0.35, memory_ratio: 0.42, "unit_active:kubelet": 1}}

services:
  playback-api:
    owner: player-team
    replicas: 4
    objectives:
      - {metric: playback_failure_rate, at_most: 0.01}
      - {metric: latency_p95, at_most: 0.5}
    metrics:
      request_rate: 300
      error_ratio: 0.001
      latency_p95: 0.08
      cpu_ratio: 0.3
      probe_success: 1
      playback_failure_rate: 0.003
    logs:
      started: {every_seconds: 10, message: "INFO session started session_id={id}"}
    operations:
      POST /sessions: {every_seconds: 15, seconds: 0.03, calls: [[cdn-edge, GET /manifest]]}
    releases:
      v4.1.0: {revision: r61, deployed_at: -5d, healthy: true, commit: 9c1e4b7}
    commits:
      9c1e4b7: {message: Offer subtitles in the viewer's language, author: ines, time: -5d}
    flags: {}
    queries: {}

  cdn-edge:
    owner: delivery-team
    replicas: 6
    region: eu-west
    standby_region: eu-north
    objectives:
      - {metric: cache_hit_ratio, at_least: 0.8}
      - {metric: origin_error_rate, at_most: 0.01}
      - {metric: rebuffer_ratio, at_most: 0.02}
    metrics:
      request_rate: 9000
      error_ratio: 0.001
      latency_p95: 0.03
      cpu_ratio: 0.4
      probe_success: 1
      cache_hit_ratio: 0.93
      origin_error_rate: 0.001
      rebuffer_ratio: 0.005
      "rebuffer_ratio_in:eu-west": 0.005
      "rebuffer_ratio_in:eu-north": 0.004
      "rebuffer_ratio_in:us-east": 0.006
    logs:
      served: {every_seconds: 10, message: "INFO segment served status=200 request_id={id}"}
    operations:
      GET /manifest: {seconds: 0.004}
    calls: [origin]
    releases:
      v7.2.0: {revision: r19, deployed_at: -21d, healthy: true}
    flags: {}

  origin:
    owner: delivery-team
    replicas: 3
    objectives:
      - {metric: error_ratio, at_most: 0.01}
    metrics: {request_rate: 630, error_ratio: 0.001, latency_p95: 0.06, cpu_ratio: 0.15}
    logs:
      packaged: {every_seconds: 15, message: "INFO segment packaged segment_id={id}"}
    releases:
      v2.6.3: {revision: r34, deployed_at: -11d, healthy: true}

  encoder:
    owner: media-team
    replicas: 4
    objectives:
      - {metric: encoder_queue_depth, at_most: 100}
    metrics:
      encoder_queue_depth: 14
      queue_arrival_rate: 12
      queue_completion_rate: 12
      cpu_ratio: 0.5
    logs:
      encoded: {every_seconds: 10, message: "INFO segment encoded segment_id={id} took={n}ms"}
    calls: [origin]
    releases:
      v1.9.0: {revision: r27, deployed_at: -8d, healthy: true}
    flags: {}
