{{- if eq (include "toolplane.mode" .) "gateway-api" }}
{{- $gateway := printf "%s-agentgateway-proxy" .Release.Name }}
{{- $auth := include "toolplane.auth" . | fromJson }}
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
{{ include "toolplane.metadata" (list . "agentgateway-proxy") }}
spec:
  gatewayClassName: {{ .Values.gateway.className | quote }}
  infrastructure:
    parametersRef: {group: agentgateway.dev, kind: AgentgatewayParameters, name: {{ $gateway }}}
  listeners:
    - name: http
      protocol: HTTP
      port: {{ .Values.global.agentgateway.proxyPort }}
      allowedRoutes: {namespaces: {from: Same}}
---
apiVersion: agentgateway.dev/v1alpha1
kind: AgentgatewayParameters
{{ include "toolplane.metadata" (list . "agentgateway-proxy") }}
spec:
  service: {spec: {type: {{ .Values.gateway.serviceType }}}}
---
# A route's own extAuth replaces this one. With no context, the bridge refuses every request.
{{ include "toolplane.gatewayObject" (list . "AgentgatewayPolicy" "ext-auth") }}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: {{ $gateway }}}]
  traffic:
    extAuth: {backendRef: {{ include "toolplane.bridgeRef" . }}, failureMode: FailClosed, grpc: {}}
---
# extAuth has no timeout of its own.
apiVersion: agentgateway.dev/v1alpha1
kind: AgentgatewayPolicy
{{ include "toolplane.metadata" (list . "authz-bridge") }}
spec:
  targetRefs: [{group: "", kind: Service, name: {{ .Release.Name }}-authz-bridge}]
  backend: {http: {requestTimeout: 2s}}
{{- with $auth.jwksUrl }}
{{- $url := urlParse . }}
{{- $secure := eq $url.scheme "https" }}
---
{{ include "toolplane.gatewayObject" (list $ "AgentgatewayBackend" (include "toolplane.keysSuffix" $auth)) }}
spec:
  static:
    host: {{ lower $url.hostname | quote }}
    port: {{ regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (ternary 443 80 $secure) }}
  {{- if $secure }}
  policies: {tls: {}}
  {{- end }}
{{- end }}
{{- end }}
