{{- if eq (include "toolplane.mode" .) "gateway-api" }}
{{- $objects := list }}
{{- range list "gateway-api-gateway" "gateway-api-toolsets" }}
{{- $objects = concat $objects (include "toolplane.generated" (list $ . (include "toolplane.inputs" $ | fromJson)) | fromJson).objects }}
{{- end }}
{{- range include "toolplane.routes" . | fromJson }}
{{- $objects = concat $objects (include "toolplane.generated" (list $ "gateway-api-route" .) | fromJson).objects }}
{{- end }}
{{- $inputs := include "toolplane.inputs" . | fromJson }}
{{- range $inputs.issuers }}
{{- $jwks := include "toolplane.url" (list $ (.jwksUrl | default "")) | fromJson }}
{{- if or (not $jwks) .ca .inCluster }}
  {{- fail (printf "issuer %s: gateway-api mode needs a plainly spelt jwksUrl, and takes neither ca nor inCluster" .name) }}
{{- end }}
{{- $own := merge (dict "jwks" $jwks) (pick . "issuer" "audiences" "clientIds" "jwksUrl") (omit $inputs "jwks" "audiences" "clientIds") }}
{{- $issuer := include "toolplane.generated" (list $ "gateway-api-issuer" $own) | fromJson }}
{{- range $objects }}
{{- with dig "spec" "traffic" "jwtAuthentication" "" . }}{{ $_ := set . "providers" (append .providers $issuer.provider) }}{{ end }}
{{- end }}
{{- $objects = append $objects $issuer.keys | uniq }}
{{- end }}
{{- range $objects }}
---
{{ omit . "spec" | toYaml }}
{{- /* As JSON, which hides `<no value>` from Helm: it would remove that from a user's text. */}}
spec:
  {{- toPrettyJson .spec | nindent 2 }}
{{- end }}
{{- end }}
