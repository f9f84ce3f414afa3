{{- define "sentinel.migrateEnv" }}
{{ include "sentinel.store" (list . "owner") }}
{{- range $name := ternary (list "CONTROLLER" "EXECUTOR" "AUDIT") list .Values.store.createRoles }}
{{- $key := printf "STORE_%s_PASSWORD" $name }}
- {name: SENTINEL_STORE__ROLE_PASSWORDS__{{ $name }}__ENV, value: {{ $key }}}
{{ include "sentinel.secret" (list $ $key $key) }}
{{- end }}
{{- end }}

{{- $admin := print (include "sentinel.store" (list . "owner")) "\n" (include "sentinel.auditKeys" .) }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "sentinel.metadata" (list $ "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "sentinel.selector" (list $ "migrate") | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "sentinel.pod" (dict "root" $ "name" "migrate" "args" (list "migrate") "env" (include "sentinel.migrateEnv" .)) | nindent 6 }}
---
# For commands that work on the store. It has no pod until it is scaled up.
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sentinel.metadata" (list $ "admin") | nindent 2 }}
spec:
  replicas: 0
  selector:
    matchLabels:
      {{- include "sentinel.selector" (list $ "admin") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "sentinel.selector" (list $ "admin") | nindent 8 }}
    spec:
      terminationGracePeriodSeconds: 1
      {{- include "sentinel.pod" (dict "root" $ "name" "admin" "args" (list "infinity") "env" $admin "container" "command: [sleep]") | nindent 6 }}
{{- if .Values.retention.days }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "sentinel.metadata" (list $ "prune") | nindent 2 }}
spec:
  schedule: {{ quote .Values.retention.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels:
            {{- include "sentinel.selector" (list $ "prune") | nindent 12 }}
        spec:
          restartPolicy: Never
          {{- include "sentinel.pod" (dict "root" $ "name" "prune" "args" (list "prune" "--yes" "--days" (toString .Values.retention.days)) "env" $admin) | nindent 10 }}
{{- end }}
