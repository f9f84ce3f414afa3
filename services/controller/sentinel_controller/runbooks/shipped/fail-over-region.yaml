name: fail-over-region
revision: 1
summary: Move traffic from a degraded region to the standby.
applies_to:
  causes: [region_degraded]
steps:
  - name: fail-over
    summary: Fail $service over from $region to $standby_region
    tool: infra.failover_region
    risk: high
    parameters:
      from_region: {fact: region}
      to_region: {fact: standby_region}
    reverse:
      summary: Fail $service back to $before.region
      tool: infra.failover_region
      parameters:
        from_region: {fact: region}
        to_region: {fact: before.region}
