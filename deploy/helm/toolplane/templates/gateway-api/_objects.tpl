{{/* Takes (list $ KIND SUFFIX). The label lets the config publisher repair the object and follow its status. */}}
{{- define "toolplane.gatewayObject" -}}
{{- $ := first . }}{{ $kind := index . 1 }}
{{- $gateway := printf "%s-agentgateway-proxy" $.Release.Name -}}
apiVersion: {{ ternary "agentgateway.dev/v1alpha1" "gateway.networking.k8s.io/v1" (hasPrefix "Agentgateway" $kind) }}
kind: {{ $kind }}
metadata:
  name: {{ $gateway }}-{{ last . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {toolplane.dev/gateway: {{ $gateway }}}
{{- end }}

{{- define "toolplane.bridgeRef" -}}
{group: "", kind: Service, name: {{ .Release.Name }}-authz-bridge, port: 9100}
{{- end }}

{{- define "toolplane.keysSuffix" -}}
jwks-{{ sha256sum .jwksUrl | trunc 16 }}
{{- end }}
