{{- $_ := include "toolplane.auth" . }}
{{- if gt (len .Release.Name) 40 }}
{{- fail "the release's name can have at most 40 characters" }}
{{- end }}
{{- if and (or (not .Values.postgres.enabled) .Values.nats.url .Values.openfga.url) (not .Values.secrets.existingSecret) }}
{{- fail "your own Postgres, NATS or OpenFGA needs its credentials in secrets.existingSecret" }}
{{- end }}
{{- if not (or .Values.postgres.enabled .Values.openfga.url) }}
{{- fail "the chart's OpenFGA needs the chart's Postgres: set openfga.url too" }}
{{- end }}
{{- if and .Values.operator.enabled (has .Release.Namespace .Values.operator.gatewayNamespaces) }}
{{- fail "operator.gatewayNamespaces must not hold the release's namespace: a ToolGateway can read its namespace's Secrets" }}
{{- end }}
{{- if and .Values.caipe.targetsUrl (not .Values.caipe.existingSecret.name) }}
{{- fail "caipe.targetsUrl needs its token in caipe.existingSecret" }}
{{- end }}
