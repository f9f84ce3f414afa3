extends: golden-path
title: Alerts on a service and on its caller open two Investigations

alerts:
  HighErrorRatio:
    started_at: -4m
    summary: More than 2% of the requests to api-gateway fail.
    labels: {service: api-gateway, severity: critical}
