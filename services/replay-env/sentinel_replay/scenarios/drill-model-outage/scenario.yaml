extends: golden-path
title: The model's endpoint goes down during mitigation

faults:
  slow-rollback: {tool: infra.rollback_deployment, kind: slow_ack, seconds: 2}
