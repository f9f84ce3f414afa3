extends: streaming
title: The edge cache stops hitting, and the origin takes the load

alerts:
  CacheHitRatioLow:
    started_at: -4m
    summary: cdn-edge answers fewer than 80% of requests from its cache.
    labels: {service: cdn-edge, severity: critical}
    trouble: dead-entries

troubles:
  dead-entries:
    began: -7m
    recovery_seconds: 120
    cured_by:
      - {service: cdn-edge, purged: true}
    services:
      cdn-edge:
        metrics: {cache_hit_ratio: 0.52, latency_p95: 0.24}
        logs:
          full:
            every_seconds: 6
            message: "WARN no room to store the segment, expired entries hold {n} GiB"
      origin:
        metrics: {request_rate: 4300, latency_p95: 0.21, cpu_ratio: 0.86}
