{{- $auth := include "toolplane.auth" . | fromJson }}
{{- $api := .Values.api }}
{{- $settings := dict "TOOLPLANE_API_ADDRESS" "0.0.0.0:8080" "TOOLPLANE_API_AUDIENCE" $api.audience "TOOLPLANE_ADMINS" (join "," .Values.admins) }}
{{- $_ := set $settings "TOOLPLANE_API_ISSUER" ($api.issuer | default (get $auth "issuer")) }}
{{- /* One issuer's keys must never vouch for another's name. */}}
{{- $_ := set $settings "TOOLPLANE_API_JWKS_URL" ($api.jwksUrl | default (ternary (get $auth "jwksUrl") "" (empty $api.issuer))) }}
{{- $_ := set $settings "TOOLPLANE_API_IDENTITY_CLAIM" ($api.identityClaim | default (get $auth "identityClaim")) }}
{{- $_ := set $settings "TOOLPLANE_API_GROUPS_CLAIM" ($api.groupsClaim | default (get $auth "groupsClaim")) }}
{{- $_ := set $settings "TOOLPLANE_API_CLIENT_IDS" (join "," $api.clientIds) }}
{{- with $api.requiredClaims | default (ternary (get $auth "requiredClaims") "" (empty $api.issuer)) }}
{{- $_ := set $settings "TOOLPLANE_API_REQUIRED_CLAIMS" (toJson .) }}
{{- end }}
{{- with $api.issuers }}{{ $_ := set $settings "TOOLPLANE_API_ISSUERS" (toJson .) }}{{ end }}
{{- $_ := set $settings "TOOLPLANE_DISCOVERY_URLS" (join "," .Values.discovery.urls) }}
{{- $_ := set $settings "TOOLPLANE_CAIPE_TARGETS_URL" .Values.caipe.targetsUrl }}
{{- if .Values.caipe.targetsUrl }}
{{- $_ := set $settings "TOOLPLANE_CAIPE_POLL_SECONDS" .Values.caipe.pollSeconds }}
{{- /* The default gateway may be a cluster's, with other callers. */}}
{{- if include "toolplane.mode" . }}{{ $_ := set $settings "TOOLPLANE_CAIPE_GATEWAY" (include "toolplane.toolGateway" .) }}{{ end }}
{{- end }}
{{- $_ := set $settings "TOOLPLANE_CONSOLE_URL" $api.consoleUrl }}
{{- $_ := set $settings "TOOLPLANE_CONSOLE_CLIENT_ID" $api.consoleClientId }}
{{- $_ := set $settings "TOOLPLANE_CONSOLE_SCOPES" $api.consoleScopes }}
{{- $_ := set $settings "TOOLPLANE_CONSOLE_PARAMETERS" $api.consoleParameters }}
{{- /* Other gateways inherit the issuer. None of them inherits a mode that needs no token. */}}
{{- if $auth.issuer }}
{{- $_ := set $settings "TOOLPLANE_GATEWAY_DEFAULTS" (toJson (dict "auth" (omit $auth "mode"))) }}
{{- end }}

{{- $env := print (include "toolplane.env" $settings) (include "toolplane.databaseEnv" .) (include "toolplane.natsEnv" (list . "control")) (include "toolplane.openfgaEnv" .) (include "toolplane.agentContextEnv" .) }}
{{- $env = print $env (include "toolplane.secretEnv" (list . "TOOLPLANE_SERVICE_SECRET" "TOOLPLANE_SERVICE_SECRET")) }}
{{- if .Values.caipe.targetsUrl }}
{{- $env = printf "%s\n- {name: TOOLPLANE_CAIPE_TARGETS_TOKEN, valueFrom: {secretKeyRef: %s}}" $env (toJson .Values.caipe.existingSecret) }}
{{- end }}
{{- if $api.consoleClientSecret.name }}
{{- $env = printf "%s\n- {name: TOOLPLANE_CONSOLE_CLIENT_SECRET, valueFrom: {secretKeyRef: %s}}" $env (toJson $api.consoleClientSecret) }}
{{- end }}
{{ include "toolplane.workload" (dict "root" . "name" "route-service" "values" .Values.routeService "env" $env "ports" (dict "http" 8080)) }}
