# A healthy online shop, for scenarios to extend.
namespace: shop
on_call: [maya, tomas]
incidents: []
chat:
  incidents:
    - {author: tomas, time: -50m, text: "Handing over to maya. It has been a quiet shift."}
runbooks:
  - title: Rolling back a release
    excerpt: Name the exact revision, then watch latency and errors for five minutes.
  - title: Slow database queries
    excerpt: Read the statement statistics and the plan. Build an index concurrently.

nodes:
  node-a: {metrics: {cpu_ratio: 0.31, memory_ratio: 0.48, "unit_active:kubelet": 1}}
  node-b: {metrics: {cpu_ratio: 0.27, memory_ratio: 0.44, "unit_active:kubelet": 1}}

services:
  api-gateway:
    owner: edge-team
    replicas: 3
    region: eu-west
    standby_region: eu-north
    objectives: &objectives
      - {metric: error_ratio, at_most: 0.01}
      - {metric: latency_p95, at_most: 0.5}
    metrics: &metrics
      request_rate: 420
      error_ratio: 0.001
      latency_p50: 0.042
      latency_p95: 0.085
      cpu_ratio: 0.34
      memory_ratio: 0.41
      network_receive: 2400000
      network_transmit: 3100000
      probe_success: 1
    logs:
      served: {every_seconds: 10, message: "INFO request completed status=200 request_id={id}"}
    operations:
      POST /api/payments:
        {every_seconds: 10, seconds: 0.003, calls: [[payment-service, POST /charges]]}
      POST /api/checkout:
        {every_seconds: 12, seconds: 0.003, calls: [[checkout-service, POST /orders]]}
    releases:
      v5.8.0: {revision: r87, deployed_at: -12d, healthy: true, commit: 5b0e7d1}
    commits:
      5b0e7d1: {message: Compress large responses, author: noor, time: -12d}
    flags: {}

  payment-service:
    owner: payments-team
    replicas: 3
    objectives: *objectives
    metrics: {<<: *metrics, request_rate: 160, latency_p50: 0.021, latency_p95: 0.045}
    logs:
      charged: {every_seconds: 10, message: "INFO charge accepted charge_id={id} took={n}ms"}
      retried: {every_seconds: 240, message: "WARN card issuer asked for a retry charge_id={id}"}
    operations:
      POST /charges: {seconds: 0.018, calls: [[payment-service, INSERT payments]]}
      INSERT payments: {seconds: 0.003}
    releases:
      v2.3.0: {revision: r40, deployed_at: -9d, healthy: true, commit: 1f4c9aa}
      v2.3.1: {revision: r41, deployed_at: -3d, healthy: true, commit: 8d27b3e, pull_request: 471}
    commits:
      1f4c9aa: {message: Accept prepaid cards, author: ines, time: -9d}
      8d27b3e:
        message: Round refunds to the currency's smallest unit
        author: ines
        time: -3d
        pull_request: 471
        checks: &green {build: passed, unit-tests: passed, integration-tests: passed}
        files:
          app/refunds.py: |
            @@ -12,2 +12,2 @@ def refund_amount(charge, share):
            -    return charge.amount * share
            +    return round(charge.amount * share, charge.currency.digits)
    flags:
      instant-refunds: {enabled: true, changed_at: -20d}
    queries:
      "1107":
        query: INSERT INTO payments (charge_id, amount, currency) VALUES ($1, $2, $3)
        calls: 576000
        mean_seconds: 0.003
        rows: 576000
        plan: [{node_type: ModifyTable, relation: payments, estimated_rows: 1, total_cost: 0.01}]

  checkout-service:
    owner: checkout-team
    objectives: *objectives
    metrics: {<<: *metrics, request_rate: 130, latency_p50: 0.033, latency_p95: 0.07}
    logs:
      placed: {every_seconds: 12, message: "INFO order placed order_id={id} items={n}"}
    operations:
      POST /orders: {seconds: 0.02, calls: [[inventory-service, POST /reservations]]}
    releases:
      v1.14.2: {revision: r58, deployed_at: -6d, healthy: true, commit: c93a0f6}
    commits:
      c93a0f6: {message: Show the delivery date in the basket, author: kenji, time: -6d}
    flags:
      express-checkout: {enabled: false, changed_at: -15d}

  inventory-service:
    owner: warehouse-team
    objectives: *objectives
    metrics: {<<: *metrics, request_rate: 130, latency_p50: 0.011, latency_p95: 0.024}
    logs:
      reserved: {every_seconds: 12, message: "INFO stock reserved reservation_id={id}"}
    operations:
      POST /reservations: {seconds: 0.011}
    releases:
      v3.0.7: {revision: r23, deployed_at: -17d, healthy: true, commit: 7e61d02}
    commits:
      7e61d02: {message: Release expired reservations hourly, author: noor, time: -17d}

  notification-service:
    owner: growth-team
    objectives: *objectives
    metrics: {<<: *metrics, request_rate: 25, latency_p50: 0.06, latency_p95: 0.12, cpu_ratio: 0.12}
    logs:
      sent: {every_seconds: 20, message: "INFO newsletter sent message_id={id}"}
    operations:
      send newsletter: {every_seconds: 30, seconds: 0.06}
    releases:
      v0.9.3: {revision: r15, deployed_at: -8d, healthy: true, commit: 2aa85c4}
    commits:
      2aa85c4: {message: Add an unsubscribe header, author: kenji, time: -8d, checks: *green}
