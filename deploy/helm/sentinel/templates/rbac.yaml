{{/* A role and its binding, from a dict of root, name, accounts, rules and perhaps a namespace. */}}
{{- define "sentinel.role" }}
{{- $root := .root }}
{{- $kind := .namespace | empty | ternary "ClusterRole" "Role" }}
{{- $name := printf "%s:%s:%s" $root.Release.Namespace (include "sentinel.name" $root) .name }}
{{- $metadata := .namespace | empty | ternary (dict "name" $name) (dict "name" $name "namespace" .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  {{- range .accounts }}
  - kind: ServiceAccount
    name: {{ include "sentinel.name" $root }}-{{ . }}
    namespace: {{ quote $root.Release.Namespace }}
  {{- end }}
{{- end }}

{{- define "sentinel.rules.read" }}
- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list]}
- {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [list]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- apiGroups: [""]
  resources: [pods, events, services, endpoints, configmaps, resourcequotas, serviceaccounts, persistentvolumeclaims]
  verbs: [list]
{{- if .Values.rbac.listSecrets }}
- {apiGroups: [""], resources: [secrets], verbs: [list]}
{{- end }}
{{- end }}

{{- define "sentinel.rules.readCluster" }}
- {apiGroups: [""], resources: [nodes], verbs: [get, list]}
- {apiGroups: [""], resources: [persistentvolumes, events], verbs: [list]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
{{- end }}

{{- $readers := list "investigator" "executor" }}
{{- $rbac := .Values.rbac }}
{{- if has .Release.Namespace $rbac.writeNamespaces }}
{{- fail "rbac.writeNamespaces must not hold SENTINEL's own: the executor could give itself any of its secrets" }}
{{- end }}
{{- $readable := concat $rbac.readNamespaces $rbac.writeNamespaces | uniq }}
{{- if and $rbac.listSecrets (has .Release.Namespace $readable) }}
{{- fail "rbac.listSecrets in SENTINEL's own namespace would give the investigator every service's secrets" }}
{{- end }}
{{- range $readable }}
{{- include "sentinel.role" (dict "root" $ "name" "read" "namespace" . "accounts" $readers "rules" (include "sentinel.rules.read" $)) }}
{{- end }}
{{- if and $rbac.readCluster $readable }}
{{- include "sentinel.role" (dict "root" $ "name" "read" "accounts" $readers "rules" (include "sentinel.rules.readCluster" $)) }}
{{- end }}
{{- range uniq $rbac.writeNamespaces }}
{{- include "sentinel.role" (dict "root" $ "name" "write" "namespace" . "accounts" (list "executor") "rules" "- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [patch]}") }}
{{- end }}
{{- if $rbac.writeNodes }}
{{- include "sentinel.role" (dict "root" $ "name" "write" "accounts" (list "executor") "rules" `- {apiGroups: [""], resources: [nodes], verbs: [get, patch]}`) }}
{{- end }}
