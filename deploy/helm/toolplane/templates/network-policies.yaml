{{/* Takes root, name and rules: pairs of a port and its peers, as components of the release or in full. */}}
{{- define "toolplane.fence" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "toolplane.metadata" (list .root .name) }}
spec:
  podSelector:
    matchLabels:
      {{- include "toolplane.selector" (list .root .name) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- with .open }}
    - ports: [{port: {{ . }}}]
    {{- end }}
    {{- range append (.rules | default list) (list 9090 .root.Values.networkPolicy.monitoringFrom) }}
    {{- /* An empty `from` would let everyone in. */}}
    {{- if last . }}
    - ports: [{port: {{ first . }}}]
      from:
        {{- range last . }}
        {{- if kindIs "string" . }}
        - podSelector:
            matchLabels:
              {{- include "toolplane.selector" (list $.root .) | nindent 14 }}
        {{- else }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
    {{- end }}
    {{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $mode := include "toolplane.mode" . }}
{{- $agents := ternary (list "agentgateway") list (eq $mode "static") }}
{{- if .Values.operator.enabled }}
{{- range .Values.operator.gatewayNamespaces }}
{{- $agents = append $agents (dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .)) "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" "toolplane-gateway"))) }}
{{- end }}
{{- end }}
{{- $proxies := $agents }}
{{- if eq $mode "gateway-api" }}
{{- $proxies = append $proxies (dict "podSelector" (dict "matchLabels" (dict "gateway.networking.k8s.io/gateway-name" (printf "%s-agentgateway-proxy" .Release.Name)))) }}
{{- end }}
{{- $control := list "route-service" "decision-logger" "tuple-syncer" "config-publisher" }}

{{- /* The bridge believes what its caller says of a token. */}}
{{ include "toolplane.fence" (dict "root" . "name" "authz-bridge" "rules" (list (list 9100 $proxies))) }}
{{- if .Values.toolsetServer.enabled }}
{{ include "toolplane.fence" (dict "root" . "name" "toolset-server" "rules" (list (list 9200 $proxies))) }}
{{- end }}
{{- if .Values.tokenBroker.enabled }}
{{- $control = append $control "token-broker" }}
{{ include "toolplane.fence" (dict "root" . "name" "token-broker" "rules" (list (list 8090 $proxies))) }}
{{- end }}
{{ include "toolplane.fence" (dict "root" . "name" "catalog-prober") }}
{{ include "toolplane.fence" (dict "root" . "name" "decision-logger") }}
{{- if eq $mode "static" }}
{{ include "toolplane.fence" (dict "root" . "name" "agentgateway" "open" 4000 "rules" (list (list 15000 (prepend .Values.networkPolicy.configFrom (dict "podSelector" dict))))) }}
{{- end }}
{{- if .Values.postgres.enabled }}
{{ include "toolplane.fence" (dict "root" . "name" "postgres" "rules" (list (list 5432 (append $control "openfga")))) }}
{{- end }}
{{- if not .Values.nats.url }}
{{ include "toolplane.fence" (dict "root" . "name" "nats" "rules" (list (list 4222 (concat $control (list "authz-bridge" "catalog-prober" "status-writer" "toolset-server") $agents)))) }}
{{- end }}
{{- if not .Values.openfga.url }}
{{ include "toolplane.fence" (dict "root" . "name" "openfga" "rules" (list (list 8080 (list "route-service" "tuple-syncer" "authz-bridge")))) }}
{{- end }}
{{- end }}
