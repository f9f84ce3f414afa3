extends: golden-path
title: Three services break at once, each for its own reason

alerts:
  ReservationsFailing:
    started_at: -3m
    summary: More than 5% of the requests to inventory-service fail.
    labels: {service: inventory-service, severity: critical}
  NewslettersFailing:
    started_at: -1m
    summary: More than 5% of the sends of notification-service fail.
    labels: {service: notification-service, severity: critical}

services:
  inventory-service:
    releases:
      v3.1.0: {revision: r24, deployed_at: -7m, commit: 91be3f0, pull_request: 58}
    commits:
      91be3f0:
        message: Reserve from the nearest warehouse
        author: noor
        time: -30m
        pull_request: 58
        files:
          app/stock.py: |
            @@ -22 +22 @@ def reserve(item, address):
            -    warehouse = MAIN
            +    warehouse = WAREHOUSES[address.region]

troubles:
  unknown-region:
    began: -6m
    cured_by:
      - {service: inventory-service, versions: [v3.0.7]}
    services:
      inventory-service:
        metrics: {error_ratio: 0.12}
        logs:
          region:
            every_seconds: 3
            message: "ERROR reservation failed reservation_id={id}: KeyError: 'islands'"
        operations:
          POST /reservations: {error_ratio: 0.12}
  broken-footer:
    began: -170s
    cured_by:
      - {service: notification-service, versions: [v0.9.3]}
    services:
      notification-service:
        metrics: {error_ratio: 0.4}
        logs:
          template:
            every_seconds: 3
            message: "ERROR send failed message_id={id}: TemplateSyntaxError in footer.html"
        operations:
          send newsletter: {error_ratio: 0.4}
