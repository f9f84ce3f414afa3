name: stop-payments-in-staging
revision: 3
summary: Stop the service until the index is built.
applies_to:
  causes: [missing_index]
  environments: [staging]
steps:
  - name: stop
    summary: Scale $service to zero
    tool: infra.scale_workload
    risk: low
    parameters:
      replicas: 0
      expected_replicas: {fact: replicas}
