{{- $secret := include "toolplane.secretName" . }}
{{- $namespaces := ternary .Values.operator.gatewayNamespaces list .Values.operator.enabled }}
{{- if not .Values.secrets.existingSecret }}
{{- $name := printf "%s-make-secrets" .Release.Name }}
{{- $create := dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "create") }}
{{- $rules := list $create (merge (dict "resourceNames" (list $secret) "verbs" (list "get" "update")) $create) }}
{{- $args := list "make-secrets" "--secret" $secret }}
{{- range $namespaces }}
{{- $args = concat $args (list "--gateway-secret" (printf "%s/%s-gateway" . $.Release.Name)) }}
{{ include "toolplane.role" (dict "root" $ "account" "make-secrets" "name" $name "namespace" . "rules" (list $create (merge (dict "resourceNames" (list (print $.Release.Name "-gateway"))) (last $rules)))) }}
{{- end }}
{{ include "toolplane.account" (list . "make-secrets") }}
{{ include "toolplane.role" (dict "root" . "account" "make-secrets" "name" $name "namespace" .Release.Namespace "rules" $rules) }}
{{- $pod := include "toolplane.pod" (dict "root" . "name" "make-secrets" "values" (omit .Values.releaseApplier "replicas") "account" true) }}
---
# No hook, so that plain `helm template` runs it too. A Job cannot be edited, so its name follows its content.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-{{ print .Chart.Version (include "toolplane.image" .) $args $rules $pod | sha256sum | trunc 8 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  template:
    metadata:
      labels:
        {{- include "toolplane.selector" (list . "make-secrets") | nindent 8 }}
    spec:
      {{- $pod | nindent 6 }}
      restartPolicy: OnFailure
      containers:
        - name: make-secrets
          image: {{ include "toolplane.image" . | quote }}
          args: {{ toJson $args }}
          resources: {requests: {cpu: 10m, memory: 96Mi}}
          {{- include "toolplane.confined" . | nindent 10 }}
{{- end }}
