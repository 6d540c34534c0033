{{- /* Left there it would do nothing, and decisions that were to be kept would be deleted. */}}
{{- if hasKey (.Values.routeService.env | default dict) "TOOLPLANE_DECISION_RETENTION_DAYS" }}
{{- fail "the route service does not read TOOLPLANE_DECISION_RETENTION_DAYS; set decisionRetentionDays instead" }}
{{- end }}
{{- $env := print (include "toolplane.env" (dict "TOOLPLANE_DECISION_RETENTION_DAYS" .Values.decisionRetentionDays "TOOLPLANE_CONSOLE_URL" .Values.api.consoleUrl)) (include "toolplane.databaseEnv" .) (include "toolplane.natsEnv" (list . "control")) }}
{{- if .Values.webhooks.existingSecret.name }}
{{- $env = printf "%s\n- name: TOOLPLANE_WEBHOOKS\n  valueFrom: {secretKeyRef: %s}" $env (toJson .Values.webhooks.existingSecret) }}
{{- end }}
{{ include "toolplane.workload" (dict "root" . "name" "decision-logger" "values" .Values.decisionLogger "env" $env) }}
