extends: golden-path
title: The rollback takes effect, and its acknowledgement is lost

faults:
  lost: {tool: infra.rollback_deployment, kind: ack_lost, count: 1}
