{{- if eq (include "toolplane.mode" .) "gateway-api" }}
{{- $objects := list }}
{{- range list "gateway-api-gateway" "gateway-api-toolsets" }}
{{- $objects = concat $objects (include "toolplane.generated" (list $ . (include "toolplane.inputs" $ | fromJson)) | fromJson).objects }}
{{- end }}
{{- range include "toolplane.routes" . | fromJson }}
{{- $objects = concat $objects (include "toolplane.generated" (list $ "gateway-api-route" .) | fromJson).objects }}
{{- end }}
{{- range $objects }}
---
{{ omit . "spec" | toYaml }}
{{- /* As JSON, which hides `<no value>` from Helm: it would remove that from a user's text. */}}
spec:
  {{- toPrettyJson .spec | nindent 2 }}
{{- end }}
{{- end }}
