extends: streaming
title: Viewers in one region stall, and the others do not

alerts:
  RebufferRatioHigh:
    started_at: -4m
    summary: Viewers spend more than 2% of their time waiting for video.
    labels: {service: cdn-edge, severity: critical}
    trouble: congestion

troubles:
  congestion:
    began: -7m
    recovery_seconds: 90
    cured_by:
      - {service: cdn-edge, region: eu-north}
    services:
      cdn-edge:
        metrics: {rebuffer_ratio: 0.07, "rebuffer_ratio_in:eu-west": 0.13}
        logs:
          slow: {every_seconds: 5, message: "WARN send to the viewer timed out request_id={id}"}
