{{- define "toolplane.manifests" -}}
{{- $gateway := dict "name" (printf "%s-agentgateway" .Release.Name) "namespace" "tool-gateway" }}
{{- with include "toolplane.mode" . }}
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: {{ toJson $gateway }}
spec: {}
---
apiVersion: toolplane.dev/v1alpha1
kind: GatewayPolicy
metadata: {{ toJson $gateway }}
spec: {{ include "toolplane.gatewayPolicy" $ }}
{{- $members := list (print $.Release.Namespace "/*") }}
{{- range include "toolplane.routes" $ | fromJson }}
{{- if ne .route.namespace $.Release.Namespace }}{{ $members = append $members (print .route.namespace "/" .route.name) }}{{ end }}
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: {{ pick .route "name" "namespace" | toJson }}
spec: {{ merge (pick .target "toolFilter") (dict "toolGatewayRef" $gateway "upstream" (dict "external" (pick .route.upstream "url"))) | toJson }}
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: {{ pick .route "name" "namespace" | toJson }}
{{- $upstreamAuth := dict "mode" .upstreamAuth }}
{{- with .route.bearerFrom }}{{ $_ := set $upstreamAuth "header" . }}{{ end }}
{{- /* The transport is always stated, or a probe could change what the chart has printed. */}}
spec: {{ merge (pick .target "pinTools") (pick .route "serverId" "forwardHeaders") (pick .route.upstream "transport") (dict "upstreamAuth" $upstreamAuth) | toJson }}
{{- end }}
{{- $toolset := $.Values.gateway.toolset }}
{{- if and $toolset.enabled $.Values.toolsetServer.enabled }}
---
apiVersion: toolplane.dev/v1alpha1
kind: Toolset
metadata: {{ toJson $gateway }}
spec: {{ dict "toolGatewayRef" $gateway "routes" (dig "routes" $members $toolset) "search" $toolset.search | toJson }}
{{- end }}
{{- end }}
{{- range .Values.manifests }}
---
{{ toJson . }}
{{- end }}
{{- end }}

{{- $manifests := include "toolplane.manifests" . }}
apiVersion: v1
kind: ConfigMap
{{ include "toolplane.metadata" (list . "manifests") }}
data:
  manifests.yaml: |
    {{- $manifests | default "\n" | indent 4 }}
{{- $env := print (include "toolplane.writerEnv" .) (include "toolplane.env" (dict "TOOLPLANE_RELEASE_PATH" "/etc/toolplane/release/manifests.yaml")) }}
{{- $mount := dict "name" "release" "mountPath" "/etc/toolplane/release" "readOnly" true }}
{{- $volume := dict "name" "release" "configMap" (dict "name" (printf "%s-manifests" .Release.Name)) }}
{{ include "toolplane.workload" (dict "root" . "name" "release-applier" "values" (omit .Values.releaseApplier "replicas") "env" $env "mounts" (list $mount) "volumes" (list $volume) "restartOn" (print "release" $manifests)) }}
