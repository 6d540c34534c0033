{{- if .Values.operator.crds }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{- /* Deleting a CRD deletes its objects, and every Block among them. */}}
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}

{{- if .Values.operator.enabled }}
---
{{ .Files.Get "files/roles.yaml" }}
---
{{ .Files.Get "files/gateway-class.yaml" }}
{{- range list "operator" "status-writer" }}
{{- $name := printf "%s-%s" $.Release.Name . }}
{{ include "toolplane.binding" (dict "root" $ "account" . "name" $name "role" (list "ClusterRole" (print "toolplane-" .))) }}
{{ include "toolplane.binding" (dict "root" $ "account" . "name" $name "namespace" $.Release.Namespace "role" (list "ClusterRole" "toolplane-leases")) }}
{{- end }}
{{- range .Values.operator.gatewayNamespaces }}
{{ include "toolplane.binding" (dict "root" $ "account" "operator" "name" (printf "%s-gateways" $.Release.Name) "namespace" . "role" (list "ClusterRole" "toolplane-gateways")) }}
{{- end }}

{{- $pullSecrets := list }}
{{- range .Values.imagePullSecrets }}{{ $pullSecrets = append $pullSecrets .name }}{{ end }}
{{- $settings := dict
  "TOOLPLANE_GATEWAY_NAMESPACES" (join "," .Values.operator.gatewayNamespaces)
  "TOOLPLANE_IMAGE" (include "toolplane.image" .)
  "TOOLPLANE_PROXY_IMAGE" .Values.gateway.image
  "TOOLPLANE_IMAGE_PULL_SECRETS" (join "," $pullSecrets)
  "TOOLPLANE_GATEWAY_REPLICAS" .Values.gateway.replicas
  "TOOLPLANE_GATEWAY_SECRET" (printf "%s-gateway" .Release.Name)
  "TOOLPLANE_GATEWAY_CA_CONFIGMAP" .Values.caConfigMap
  "TOOLPLANE_GATEWAY_CLUSTER_KEYS" (include "toolplane.clusterKeys" . | empty | ternary "" "true")
  "TOOLPLANE_GATEWAY_NATS_URL" (include "toolplane.natsUrl" .)
  "TOOLPLANE_BRIDGE_ADDRESS" (include "toolplane.bridgeAddress" .)
  "TOOLPLANE_TOOLSET_ADDRESS" (include "toolplane.toolsetAddress" .)
  "TOOLPLANE_BROKER_ADDRESS" (include "toolplane.brokerAddress" .)
}}
{{ include "toolplane.workload" (dict "root" . "name" "operator" "values" .Values.operator "account" true "env" (print (include "toolplane.writerEnv" .) (include "toolplane.env" $settings))) }}
{{ include "toolplane.workload" (dict "root" . "name" "status-writer" "values" .Values.statusWriter "account" true "env" (include "toolplane.natsEnv" (list . "control"))) }}
{{- end }}
