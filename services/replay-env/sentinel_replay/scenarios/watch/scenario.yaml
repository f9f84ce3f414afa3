extends: shop
title: Checkout errors drift upwards, and stay within the objective

alerts:
  ErrorRatioDrifting:
    started_at: -5m
    summary: The error ratio of checkout-service is rising, and is still below its objective.
    labels: {service: checkout-service, severity: warning}

services:
  checkout-service:
    releases:
      v1.14.3: {revision: r59, deployed_at: -22m, commit: 3d8be20, pull_request: 907}
    commits:
      3d8be20:
        message: Accept coupons that have no expiry date
        author: kenji
        time: -40m
        pull_request: 907
        checks: {build: passed, unit-tests: passed}
        files:
          app/coupons.py: |
            @@ -18,2 +18,2 @@ def load_coupon(row):
            -    expires = row["expires_at"] or END_OF_TIME
            +    expires = row["expires_at"]
                 return Coupon(row["code"], expires)

troubles:
  drift:
    began: -20m
    ramp_seconds: 900
    cured_by:
      - {service: checkout-service, versions: [v1.14.2]}
    services:
      checkout-service:
        metrics: {error_ratio: 0.008}
        logs:
          coupon:
            every_seconds: 20
            message: "ERROR order failed order_id={id}: TypeError: cannot compare None with a date"
        operations:
          POST /orders: {error_ratio: 0.008}
