{{- define "toolplane.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "toolplane.secretName" -}}
{{ .Values.secrets.existingSecret | default (printf "%s-secrets" .Release.Name) }}
{{- end }}

{{/* static, gateway-api, or nothing when there is no gateway. */}}
{{- define "toolplane.mode" -}}
{{ if .Values.global.agentgateway.enabled }}{{ .Values.global.agentgateway.routingMode }}{{ end }}
{{- end }}

{{/* In Toolplane's own namespace tool-gateway, whatever the release's is, so that routes get it by default. */}}
{{- define "toolplane.toolGateway" -}}
tool-gateway/{{ .Release.Name }}-agentgateway
{{- end }}

{{- define "toolplane.gatewayUrl" -}}
{{- if eq (include "toolplane.mode" .) "static" -}}
http://{{ include "toolplane.host" (list . "agentgateway") }}:4000
{{- else -}}
http://{{ include "toolplane.host" (list . "agentgateway-proxy") }}:{{ .Values.global.agentgateway.proxyPort }}
{{- end }}
{{- end }}

{{- define "toolplane.natsUrl" -}}
{{ .Values.nats.url | default (printf "nats://%s:4222" (include "toolplane.host" (list . "nats"))) }}
{{- end }}

{{- define "toolplane.bridgeAddress" -}}
{{ include "toolplane.host" (list . "authz-bridge") }}:9100
{{- end }}

{{/* These two are empty when there is no toolset-server. */}}
{{- define "toolplane.toolsetService" -}}
{{ if .Values.toolsetServer.enabled }}{{ .Release.Name }}-toolset-server{{ end }}
{{- end }}

{{- define "toolplane.toolsetAddress" -}}
{{ if .Values.toolsetServer.enabled }}{{ include "toolplane.host" (list . "toolset-server") }}:9200{{ end }}
{{- end }}

{{/* Empty when there is no token broker. */}}
{{- define "toolplane.brokerAddress" -}}
{{ if .Values.tokenBroker.enabled }}{{ include "toolplane.host" (list . "token-broker") }}:8090{{ end }}
{{- end }}

{{/* The rest take (list $ COMPONENT). */}}
{{- define "toolplane.host" -}}
{{ (first .).Release.Name }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc.cluster.local
{{- end }}

{{- define "toolplane.selector" -}}
app.kubernetes.io/name: toolplane
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "toolplane.metadata" -}}
metadata:
  name: {{ (first .).Release.Name }}-{{ last . }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- include "toolplane.selector" . | nindent 4 }}
{{- end }}
