apiVersion: 1
providers:
  - {name: SENTINEL, type: file, options: {path: /etc/grafana/dashboards}}
