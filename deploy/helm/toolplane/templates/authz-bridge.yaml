{{- $env := print (include "toolplane.env" (dict "EXT_AUTHZ_GRPC_BIND" "0.0.0.0:9100")) (include "toolplane.natsEnv" (list . "bridge")) (include "toolplane.openfgaEnv" .) (include "toolplane.agentContextEnv" .) }}
{{ include "toolplane.workload" (dict "root" . "name" "authz-bridge" "values" .Values.authzBridge "env" $env "ports" (dict "grpc" 9100)) }}
