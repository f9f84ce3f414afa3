{{- define "sentinel.ports" -}}
{controller: 8470, investigator: 8471, executor: 8472, audit: 8473}
{{- end }}

{{- define "sentinel.name" -}}
{{ ternary .Release.Name (printf "%s-sentinel" .Release.Name) (contains "sentinel" .Release.Name) | trunc 39 | trimSuffix "-" }}
{{- end }}

{{/* The templates below take (list $ COMPONENT). */}}

{{- define "sentinel.selector" -}}
app.kubernetes.io/name: sentinel
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "sentinel.metadata" -}}
{{- $ := first . -}}
name: {{ include "sentinel.name" $ }}-{{ last . }}
labels:
  {{- include "sentinel.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{- define "sentinel.service" -}}
{{- $ := first . -}}
{{- mergeOverwrite (deepCopy $.Values.defaults) (get $.Values.services (last .) | default dict) | toYaml }}
{{- end }}

{{/* A variable of the pod's, from a key of the Secret: (list $ VARIABLE KEY). */}}
{{- define "sentinel.secret" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ (first .).Values.existingSecret | quote }}, key: {{ last . }}}
{{- end }}

{{/* The store, as a service's role or as `owner`. */}}
{{- define "sentinel.store" -}}
{{- $ := first . -}}
{{- $store := $.Values.store -}}
{{- $user := ternary $store.owner (printf "%s_%s" $store.database (last .)) (eq (last .) "owner") -}}
{{- $tls := $store.caSecret | empty | ternary $store.sslmode "verify-full&sslrootcert=/etc/sentinel-ca/store/ca.crt" -}}
- name: SENTINEL_STORE__URL
  value: {{ printf "postgresql://%s@%s:%d/%s?sslmode=%s" (urlquery $user) $store.host (int $store.port) $store.database $tls | quote }}
- {name: SENTINEL_STORE__PASSWORD__ENV, value: STORE_PASSWORD}
{{ include "sentinel.secret" (list $ "STORE_PASSWORD" (printf "STORE_%s_PASSWORD" (upper (last .)))) }}
{{- end }}

{{- define "sentinel.auditKeys" -}}
- {name: SENTINEL_AUDIT_KEYS, value: '[{"env": "AUDIT_KEYS"}]'}
{{ include "sentinel.secret" (list . "AUDIT_KEYS" "AUDIT_KEYS") }}
{{- end }}

{{/*
A pod's spec, from a dict of root, name, args, env (a list) and container (more of its fields).
The migration runs before the ConfigMap exists, and needs none.
*/}}
{{- define "sentinel.pod" -}}
{{- $root := .root -}}
{{- $own := include "sentinel.service" (list $root .name) | fromYaml -}}
{{- $serves := hasKey $root.Values.services .name -}}
{{- $configured := ne .name "migrate" -}}
{{- $authorities := dict -}}
{{- range $server := list "bus" "store" "redis" -}}
{{- with (get $root.Values $server).caSecret }}{{ $_ := set $authorities $server . }}{{ end -}}
{{- end -}}
{{- if $serves -}}
serviceAccountName: {{ include "sentinel.name" $root }}-{{ .name }}
{{ end -}}
automountServiceAccountToken: {{ has .name (list "investigator" "executor") }}
# A Service's variables would begin with SENTINEL_, as settings do.
enableServiceLinks: false
imagePullSecrets: {{ toJson $root.Values.image.pullSecrets }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
priorityClassName: {{ quote $own.priorityClassName }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
containers:
  - name: sentinel
    image: "{{ $root.Values.image.repository }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}"
    imagePullPolicy: {{ $root.Values.image.pullPolicy }}
    args: {{ toJson .args }}
    resources: {{ toJson $own.resources }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    envFrom: {{ toJson $own.envFrom }}
    env:
      {{- if $configured }}
      - {name: SENTINEL_CONFIG, value: /etc/sentinel/sentinel.yaml}
      {{- end }}
      {{- .env | trim | nindent 6 }}
    volumeMounts:
      - {name: tmp, mountPath: /tmp}
      {{- if $configured }}
      - {name: config, mountPath: /etc/sentinel, readOnly: true}
      {{- end }}
      {{- range $server, $_ := $authorities }}
      - {name: {{ $server }}-ca, mountPath: /etc/sentinel-ca/{{ $server }}, readOnly: true}
      {{- end }}
      {{- range $own.volumeMounts }}
      - {{ toJson . }}
      {{- end }}
    {{- with .container }}
    {{- . | trim | nindent 4 }}
    {{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- if $configured }}
  - {name: config, configMap: {name: {{ include "sentinel.name" $root }}-config}}
  {{- end }}
  {{- range $server, $secret := $authorities }}
  - name: {{ $server }}-ca
    secret: {secretName: {{ quote $secret }}, items: [{key: ca.crt, path: ca.crt}]}
  {{- end }}
  {{- range $own.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
