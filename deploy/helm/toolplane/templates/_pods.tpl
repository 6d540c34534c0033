{{/* Takes a map of plain settings, and leaves out the empty ones. */}}
{{- define "toolplane.env" -}}
{{- range $name, $value := . }}
{{- if ne (toString $value) "" }}
- name: {{ $name }}
  value: {{ toString $value | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $ VARIABLE KEY). */}}
{{- define "toolplane.secretEnv" }}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ include "toolplane.secretName" (first .) | quote }}, key: {{ last . }}}
{{- end }}

{{/* Takes (list $ USER). */}}
{{- define "toolplane.natsEnv" -}}
{{- $ := first . }}
{{- include "toolplane.env" (dict "NATS_URL" (include "toolplane.natsUrl" $) "NATS_USER" (last .) "NATS_REPLICAS" $.Values.nats.streamReplicas) }}
{{- include "toolplane.secretEnv" (list $ "NATS_PASSWORD" (printf "NATS_%s_PASSWORD" (upper (last .)))) }}
{{- end }}

{{- define "toolplane.databaseEnv" -}}
{{- if .Values.postgres.enabled }}
{{- include "toolplane.env" (dict "DATABASE_URL" (printf "postgres://toolplane@%s:5432/toolplane" (include "toolplane.host" (list . "postgres")))) }}
{{- include "toolplane.secretEnv" (list . "PGPASSWORD" "POSTGRES_TOOLPLANE_PASSWORD") }}
{{- else }}
{{- include "toolplane.secretEnv" (list . "DATABASE_URL" "DATABASE_URL") }}
{{- end }}
{{- end }}

{{- define "toolplane.openfgaEnv" -}}
{{- $url := .Values.openfga.url | default (printf "http://%s:8080" (include "toolplane.host" (list . "openfga"))) }}
{{- include "toolplane.env" (dict "OPENFGA_URL" $url "OPENFGA_STORE_NAME" .Values.openfga.storeName) }}
{{- include "toolplane.secretEnv" (list . "OPENFGA_TOKEN" "OPENFGA_TOKEN") }}
{{- end }}

{{- define "toolplane.agentContextEnv" -}}
{{- if .Values.agentContext.existingSecret.name }}
- name: CAIPE_AGENT_CONTEXT_HMAC_SECRET
  valueFrom: {secretKeyRef: {{ toJson .Values.agentContext.existingSecret }}}
{{- end }}
{{- end }}

{{- define "toolplane.writerEnv" -}}
{{- include "toolplane.env" (dict "TOOLPLANE_API" (printf "http://%s:8080" (include "toolplane.host" (list . "route-service")))) }}
{{- include "toolplane.secretEnv" (list . "TOOLPLANE_SERVICE_SECRET" "TOOLPLANE_SERVICE_SECRET") }}
{{- end }}

{{- define "toolplane.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The start of a pod's spec. Takes root, name and values, and perhaps user and account. */}}
{{- define "toolplane.pod" -}}
{{- $user := .user | default 65532 -}}
automountServiceAccountToken: {{ not (empty .account) }}
{{- if .account }}
serviceAccountName: {{ .root.Release.Name }}-{{ .name }}
{{- end }}
{{- /* A Service called toolplane-proxy would otherwise set TOOLPLANE_PROXY_PORT. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ $user }}
  runAsGroup: {{ $user }}
  fsGroup: {{ $user }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with pick .values "nodeSelector" "tolerations" "affinity" }}
{{ toYaml . }}
{{- end }}
{{- if gt (int .values.replicas) 1 }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "toolplane.selector" (list .root .name) | nindent 8 }}
{{- end }}
{{- end }}

{{/* Takes root and name. */}}
{{- define "toolplane.fetchesClusterKeys" -}}
{{- if has .name (list "route-service" "gateway-agent" "toolset-server" "token-broker") }}{{ include "toolplane.clusterKeys" .root }}{{ end }}
{{- end }}

{{/* A container that runs one service. Takes root, name, values and env, and perhaps ports and mounts. */}}
{{- define "toolplane.container" -}}
{{- $ca := .root.Values.caConfigMap -}}
name: {{ .name }}
image: {{ include "toolplane.image" .root | quote }}
args: [serve, --only, {{ .name }}]
env:
  {{- include "toolplane.env" (dict "LOG_LEVEL" .root.Values.logLevel "TOOLPLANE_MONITORING_ADDRESS" "0.0.0.0:9090" "NODE_EXTRA_CA_CERTS" (ternary "" "/etc/toolplane/ca/ca.crt" (empty $ca))) | indent 2 }}
  {{- .env | indent 2 }}
  {{- include "toolplane.env" (.values.env | default dict) | indent 2 }}
ports:
  - {name: monitoring, containerPort: 9090}
  {{- range $name, $port := .ports }}
  - {name: {{ $name }}, containerPort: {{ $port }}}
  {{- end }}
startupProbe: {httpGet: {path: /healthz, port: 9090}, periodSeconds: 1, failureThreshold: 120}
livenessProbe: {httpGet: {path: /healthz, port: 9090}, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: 9090}, timeoutSeconds: 2, periodSeconds: 2}
resources: {{ toJson .values.resources }}
{{ include "toolplane.confined" . }}
{{- $mounts := .mounts | default list }}
{{- if $ca }}{{ $mounts = append $mounts (dict "name" "ca" "mountPath" "/etc/toolplane/ca" "readOnly" true) }}{{ end }}
{{- if include "toolplane.fetchesClusterKeys" . }}
{{- $mounts = append $mounts (dict "name" "cluster-keys" "mountPath" "/var/run/secrets/kubernetes.io/serviceaccount" "readOnly" true) }}
{{- end }}
{{- with $mounts }}
volumeMounts: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "toolplane.volumes" -}}
{{- $volumes := .volumes | default list }}
{{- with .root.Values.caConfigMap }}{{ $volumes = append $volumes (dict "name" "ca" "configMap" (dict "name" .)) }}{{ end }}
{{- if include "toolplane.fetchesClusterKeys" . }}
{{- $sources := list (dict "serviceAccountToken" (dict "path" "token")) (dict "configMap" (dict "name" "kube-root-ca.crt")) }}
{{- $volumes = append $volumes (dict "name" "cluster-keys" "projected" (dict "sources" $sources)) }}
{{- end }}
{{- with $volumes }}volumes: {{ toJson . }}{{ end }}
{{- end }}

{{/* A Deployment down to its pod's spec, after its disruption budget. With `restartOn`, one pod at a time. */}}
{{- define "toolplane.deployment" -}}
{{- $self := list .root .name }}
{{- if gt (int .values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "toolplane.metadata" $self }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "toolplane.selector" $self | nindent 6 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "toolplane.metadata" $self }}
spec:
  replicas: {{ .values.replicas | default 1 }}
  {{- if .restartOn }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "toolplane.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolplane.selector" $self | nindent 8 }}
      {{- with .restartOn }}
      annotations: {toolplane.dev/checksum: {{ sha256sum . | quote }}}
      {{- end }}
    spec:
      {{- include "toolplane.pod" . | nindent 6 }}
{{- end }}

{{/* Takes root, name and ports. */}}
{{- define "toolplane.service" }}
---
apiVersion: v1
kind: Service
{{ include "toolplane.metadata" (list .root .name) }}
spec:
  selector:
    {{- include "toolplane.selector" (list .root .name) | nindent 4 }}
  ports:
    {{- range $name, $port := .ports }}
    - {name: {{ $name }}, port: {{ $port }}{{ if eq $name "grpc" }}, appProtocol: kubernetes.io/h2c{{ end }}}
    {{- end }}
{{- end }}

{{- define "toolplane.account" }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "toolplane.metadata" . }}
{{- end }}

{{/* Takes root, account, name and role (a kind and a name), and a namespace unless it is cluster-wide. */}}
{{- define "toolplane.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
metadata: {{ pick . "name" "namespace" | toJson }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ first .role }}, name: {{ last .role }}}
subjects:
  - {kind: ServiceAccount, name: {{ .root.Release.Name }}-{{ .account }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* A Role for one account. Takes root, account, name, namespace and rules. */}}
{{- define "toolplane.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ pick . "name" "namespace" | toJson }}
rules: {{ toJson .rules }}
{{- include "toolplane.binding" (set . "role" (list "Role" .name)) }}
{{- end }}

{{/* All the objects of one service. */}}
{{- define "toolplane.workload" -}}
{{- include "toolplane.deployment" . }}
      containers:
        - {{ include "toolplane.container" . | indent 10 | trim }}
      {{- include "toolplane.volumes" . | nindent 6 }}
{{- if .ports }}{{ include "toolplane.service" . }}{{ end }}
{{- if .account }}{{ include "toolplane.account" (list .root .name) }}{{ end }}
{{- end }}

{{/* A StatefulSet of one pod with a volume `data`, down to its pod's spec, after its Service. */}}
{{- define "toolplane.store" -}}
{{- $self := list .root .name }}
{{- include "toolplane.service" . }}
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "toolplane.metadata" $self }}
spec:
  serviceName: {{ .root.Release.Name }}-{{ .name }}
  selector:
    matchLabels:
      {{- include "toolplane.selector" $self | nindent 6 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .values.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ .values.storage }}}}
  template:
    metadata:
      labels:
        {{- include "toolplane.selector" $self | nindent 8 }}
      {{- with .restartOn }}
      annotations: {toolplane.dev/checksum: {{ sha256sum . | quote }}}
      {{- end }}
    spec:
      {{- include "toolplane.pod" . | nindent 6 }}
{{- end }}
