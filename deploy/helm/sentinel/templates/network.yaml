{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- range $name := list "controller" "investigator" "executor" "audit" "admin" "prune" }}
{{- $this := list $ $name }}
{{- $serves := hasKey $.Values.services $name }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sentinel.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sentinel.selector" $this | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if eq $name "controller" }}
  ingress: [{ports: [{port: http}], from: {{ $policy.apiFrom | empty | ternary list (concat $policy.apiFrom $policy.metricsFrom) | toJson }}}]
  {{- else if and $serves $policy.metricsFrom }}
  ingress: [{ports: [{port: http}], from: {{ toJson $policy.metricsFrom }}}]
  {{- end }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        {{- if $serves }}
        - {port: {{ $policy.busPort }}}
        {{- end }}
        {{- if ne $name "investigator" }}
        - {port: {{ $.Values.store.port }}}
        {{- end }}
        {{- if has $name (list "investigator" "executor") }}
        - {port: {{ $policy.redisPort }}}
        {{- end }}
    {{- range (include "sentinel.service" $this | fromYaml).egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
{{- with .Values.ingress }}
{{- if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "sentinel.metadata" (list $ "controller") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ required "ingress.host needs ingress.tlsSecret" .tlsSecret | quote }}}]
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "sentinel.name" $ }}-controller, port: {name: http}}
{{- end }}
{{- end }}
