name: leave-the-old-region
revision: 1
summary: Move to the region whose database has the index.
applies_to:
  causes: [missing_index]
steps:
  - name: fail-over
    summary: Fail $service over to us-east
    tool: infra.failover_region
    risk: high
    preconditions:
      - {fact: region, equals: us-west}
    parameters:
      from_region: us-west
      to_region: us-east
