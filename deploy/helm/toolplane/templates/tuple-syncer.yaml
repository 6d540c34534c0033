{{- $env := print (include "toolplane.databaseEnv" .) (include "toolplane.natsEnv" (list . "control")) (include "toolplane.openfgaEnv" .) }}
{{ include "toolplane.workload" (dict "root" . "name" "tuple-syncer" "values" .Values.tupleSyncer "env" $env) }}
