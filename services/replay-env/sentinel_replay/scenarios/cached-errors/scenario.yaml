extends: streaming
title: The origin fails for two minutes, and the edge goes on serving its errors

alerts:
  OriginErrorsServed:
    started_at: -5m
    summary: More than 1% of what cdn-edge serves is an error from the origin.
    labels: {service: cdn-edge, severity: critical}
    trouble: stored-errors

troubles:
  outage:
    began: -9m
    ended: -7m
    ramp_seconds: 15
    services:
      origin:
        metrics: {error_ratio: 0.6}
        logs:
          storage: {every_seconds: 3, message: "ERROR segment store unavailable segment_id={id}"}
  stored-errors:
    began: -9m
    cured_by:
      - {service: cdn-edge, purged: true}
    services:
      cdn-edge:
        metrics: {origin_error_rate: 0.12, error_ratio: 0.12}
        logs:
          failed: {every_seconds: 4, message: "ERROR segment served status=503 request_id={id}"}
