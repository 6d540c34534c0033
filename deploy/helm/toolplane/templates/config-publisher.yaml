{{- $env := print (include "toolplane.databaseEnv" .) (include "toolplane.natsEnv" (list . "control")) }}
{{- $writesObjects := eq (include "toolplane.mode" .) "gateway-api" }}
{{- if $writesObjects }}
{{- $target := dict "toolGateway" (include "toolplane.toolGateway" .) "namespace" .Release.Namespace "gateway" (printf "%s-agentgateway-proxy" .Release.Name) "bridge" (printf "%s-authz-bridge:9100" .Release.Name) "url" (include "toolplane.gatewayUrl" .) }}
{{- with include "toolplane.toolsetService" . }}{{ $_ := set $target "toolsets" (print . ":9200") }}{{ end }}
{{- if .Values.tokenBroker.enabled }}
{{- $secret := dict "name" (include "toolplane.secretName" .) "key" "TOOLPLANE_BROKER_SECRET" }}
{{- $_ := set $target "broker" (dict "address" (print .Release.Name "-token-broker:8090") "secret" $secret) }}
{{- end }}
{{- $env = print $env (include "toolplane.env" (dict "TOOLPLANE_GATEWAY_API" (toJson $target))) }}
{{- $write := list "list" "watch" "create" "update" "delete" }}
{{- $rules := list
  (dict "apiGroups" (list "gateway.networking.k8s.io") "resources" (list "gateways") "verbs" (list "list" "watch"))
  (dict "apiGroups" (list "gateway.networking.k8s.io") "resources" (list "httproutes") "verbs" $write)
  (dict "apiGroups" (list "agentgateway.dev") "resources" (list "agentgatewaybackends" "agentgatewaypolicies") "verbs" $write)
}}
{{ include "toolplane.role" (dict "root" . "account" "config-publisher" "name" (printf "%s-config-publisher" .Release.Name) "namespace" .Release.Namespace "rules" $rules) }}
{{- end }}
{{ include "toolplane.workload" (dict "root" . "name" "config-publisher" "values" .Values.configPublisher "env" $env "account" $writesObjects) }}
