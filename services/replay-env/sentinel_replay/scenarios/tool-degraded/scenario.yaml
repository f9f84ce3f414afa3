extends: golden-path
title: Payments slow down and fail, while traces and database statistics are out

faults:
  first-log-read: null
  logs: {tool: "observe.*_log*", kind: partial, reason: two of four log shards did not answer}
  traces: {tool: "observe.*_trace*", kind: unavailable, reason: the trace store is down}
  spans: {tool: observe.get_span_summary, kind: unavailable, reason: the trace store is down}
  statistics:
    {tool: observe.get_slow_queries, kind: unavailable, reason: database statistics are down}
  plans: {tool: observe.get_query_plan, kind: unavailable, reason: database statistics are down}
