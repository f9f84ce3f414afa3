extends: shop
title: Payments slow down and fail, minutes after a release

alerts:
  HighLatency:
    started_at: -4m
    summary: The p95 latency of payment-service is above 2 s.
    labels: {service: payment-service, severity: critical}

services:
  payment-service:
    releases:
      v2.3.2: {revision: r42, deployed_at: -9m, commit: e5a91c7, pull_request: 482}
    commits:
      e5a91c7:
        message: Check a customer's recent orders before charging
        author: ravi
        time: -25m
        pull_request: 482
        checks: {build: passed, unit-tests: passed, integration-tests: passed}
        files:
          app/charges.py: |
            @@ -41,3 +41,9 @@ def create_charge(db, request):
                 card = vault.fetch(request.card_token)
            +    recent = db.execute(
            +        "SELECT id, total, created_at FROM orders WHERE user_id = %s",
            +        [request.user_id],
            +    ).fetchall()
            +    if looks_risky(recent, request.amount):
            +        return hold_for_review(request)
                 charge = issuer.authorise(card, request.amount)
                 return save(db, charge)
    queries:
      "2291":
        query: SELECT id, total, created_at FROM orders WHERE user_id = $1
        calls: 52800
        mean_seconds: 1.94
        rows: 316800
        plan:
          - node_type: Seq Scan
            relation: orders
            filter: (user_id = $1)
            estimated_rows: 6
            total_cost: 241850.0
            relation_rows: 8400000

  notification-service:
    releases:
      v0.9.4: {revision: r16, deployed_at: -3m, commit: b04d6f9, pull_request: 133}
    commits:
      b04d6f9:
        message: Update the newsletter's footer
        author: kenji
        time: -14m
        pull_request: 133
        checks: {build: passed, unit-tests: passed}
        files:
          templates/footer.html: |
            @@ -3 +3 @@
            -<p>Thanks for reading.</p>
            +<p>Thank you for shopping with us.</p>

troubles:
  slow-lookup:
    began: -7m
    cured_by:
      - {service: payment-service, versions: [v2.3.0, v2.3.1]}
    services:
      payment-service:
        metrics: {latency_p50: 1.9, latency_p95: 2.3, error_ratio: 0.07}
        logs:
          cancelled:
            every_seconds: 4
            message: "ERROR charge failed charge_id={id}: canceling statement due to statement timeout"
        operations:
          POST /charges:
            calls: [[payment-service, SELECT orders], [payment-service, INSERT payments]]
          SELECT orders: {seconds: 1.94, error_ratio: 0.07}
      api-gateway:
        metrics: {latency_p95: 2.1, error_ratio: 0.027}
        logs:
          upstream:
            every_seconds: 4
            message: "ERROR upstream payment-service answered status=500 request_id={id}"

faults:
  first-log-read: {tool: "observe.*_log*", kind: timeout, count: 1}
