extends: shop
title: Checkout fails after a flag is turned on

alerts:
  HighErrorRatio:
    started_at: -3m
    summary: One checkout in five fails.
    labels: {service: checkout-service, severity: critical}
    trouble: express

services:
  checkout-service:
    flags:
      express-checkout: {enabled: true, changed_at: -6m}
      gift-notes: {enabled: true, changed_at: -95m}

troubles:
  express:
    began: -6m
    cured_by:
      - {service: checkout-service, flags: {express-checkout: false}}
    services:
      checkout-service:
        metrics: {error_ratio: 0.2}
        logs:
          failed: {every_seconds: 5, message: "ERROR order has no address order_id={id}"}
        operations:
          POST /orders: {error_ratio: 0.2}
      api-gateway:
        metrics: {error_ratio: 0.06}
