extends: shop
title: Evicted pods have nowhere to go, because every node was left cordoned

alerts:
  ReplicasUnavailable:
    started_at: -3m
    summary: notification-service has no ready replica.
    labels: {service: notification-service, severity: critical}
    trouble: pending

troubles:
  maintenance:
    began: -25m
    kubernetes:
      Node/node-a: {spec: {unschedulable: true}}
      Node/node-b: {spec: {unschedulable: true}}
  pending:
    began: -6m
    ramp_seconds: 15
    cured_by:
      - schedulable: {node-a: true}
      - schedulable: {node-b: true}
    services:
      notification-service:
        metrics: {request_rate: 0, probe_success: 0, cpu_ratio: 0, memory_ratio: 0}
    kubernetes:
      Deployment/notification-service: &none-ready
        status: {readyReplicas: 0, availableReplicas: 0}
      ReplicaSet/notification-service: *none-ready
      Endpoints/notification-service: {subsets: []}
      Pod/notification-service:
        metadata: {creationTimestamp: -6m}
        spec: {nodeName: ""}
        status:
          phase: Pending
          containerStatuses: []
          conditions:
            - type: PodScheduled
              status: "False"
              reason: Unschedulable
              message: "0/2 nodes are available: 2 node(s) were unschedulable."
              lastTransitionTime: -6m
