{{- if .Values.tokenBroker.enabled }}
{{- $secrets := .Values.tokenBroker.clientSecrets }}
{{- range .Values.gateway.policy.authorizationServers }}
{{- with dig "client" "secret" "name" "" . }}{{ $secrets = append $secrets . }}{{ end }}
{{- end }}
{{- $mounts := list }}
{{- $volumes := list }}
{{- range $index, $name := uniq $secrets }}
{{- if eq $name (include "toolplane.secretName" $) }}{{ fail "an OAuth client's secret must not be in Toolplane's own Secret" }}{{ end }}
{{- $mounts = append $mounts (dict "name" (print "client-" $index) "mountPath" (print "/etc/toolplane/credentials/" $name) "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" (print "client-" $index) "secret" (dict "secretName" $name "optional" true)) }}
{{- end }}
{{- $env := print (include "toolplane.env" (dict "TOOLPLANE_BROKER_BIND" "0.0.0.0:8090")) (include "toolplane.databaseEnv" .) (include "toolplane.natsEnv" (list . "control")) }}
{{- range list "TOOLPLANE_BROKER_KEYS" "TOOLPLANE_BROKER_ROOT_SECRET" }}
{{- $env = print $env (include "toolplane.secretEnv" (list $ . .)) }}
{{- end }}
{{ include "toolplane.workload" (dict "root" . "name" "token-broker" "values" .Values.tokenBroker "env" $env "ports" (dict "http" 8090) "mounts" $mounts "volumes" $volumes) }}
{{- end }}
