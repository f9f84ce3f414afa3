{{- $name := include "sentinel.name" . }}
{{- with .Values.monitoring }}
{{- if .serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: {{ $name }}, labels: {{ toJson .labels }}}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sentinel
      app.kubernetes.io/instance: {{ quote $.Release.Name }}
  endpoints:
    - port: http
      # The rules and the dashboard know the services as sentinel-controller, and so on.
      relabelings:
        - sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: sentinel-$1
{{- end }}
{{- if .rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: {{ $name }}, labels: {{ toJson .labels }}}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-dashboard, labels: {grafana_dashboard: "1"}}
data:
  sentinel.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
