{{- if .Values.toolsetServer.enabled }}
{{- $directory := "/var/lib/toolplane" }}
{{- $settings := dict "TOOLPLANE_TOOLSET_BIND" "0.0.0.0:9200" "TOOLPLANE_TOOLSET_DIR" $directory }}
{{- /* The operator's gateways are at the Services of their names, which is the default. */}}
{{- if include "toolplane.mode" . }}
{{- $_ := set $settings "TOOLPLANE_GATEWAY_URLS" (dict (include "toolplane.toolGateway" .) (include "toolplane.gatewayUrl" .) | toJson) }}
{{- end }}
{{- $env := print (include "toolplane.env" $settings) (include "toolplane.natsEnv" (list . "toolsets")) (include "toolplane.agentContextEnv" .) }}
{{- $mount := dict "name" "state" "mountPath" $directory }}
{{- $volume := dict "name" "state" "emptyDir" dict }}
{{ include "toolplane.workload" (dict "root" . "name" "toolset-server" "values" .Values.toolsetServer "env" $env "ports" (dict "http" 9200) "mounts" (list $mount) "volumes" (list $volume)) }}
{{- end }}
