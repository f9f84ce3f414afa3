extends: shop
title: Checkout fails, because the inventory has been scaled to nothing

alerts:
  HighErrorRatio:
    started_at: -3m
    summary: Nearly every checkout fails.
    labels: {service: checkout-service, severity: critical}
    trouble: absent

services:
  inventory-service:
    replicas: 0
    logs: {reserved: null}

troubles:
  absent:
    began: -5m
    ramp_seconds: 15
    cured_by:
      - {service: inventory-service, replicas_at_least: 1}
    services:
      inventory-service:
        metrics: {request_rate: 0, probe_success: 0, cpu_ratio: 0, memory_ratio: 0}
      checkout-service:
        metrics: {error_ratio: 0.95}
        logs:
          refused:
            every_seconds: 4
            message: "ERROR order failed order_id={id}: inventory-service:8080: connection refused"
        operations:
          POST /orders: {error_ratio: 1, calls: []}
      api-gateway:
        metrics: {error_ratio: 0.3}
    kubernetes:
      Event/inventory-service.scaled:
        type: Normal
        reason: ScalingReplicaSet
        message: Scaled down replica set inventory-service-5d8f7c9b6 from 3 to 0
        lastTimestamp: -5m
        involvedObject: {kind: Deployment, name: inventory-service, namespace: shop}
