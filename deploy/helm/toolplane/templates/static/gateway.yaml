{{- if eq (include "toolplane.mode" .) "static" }}
{{- $values := .Values.gateway }}
{{- $directory := "/var/run/toolplane" }}
{{- $shared := dict "name" "proxy-config" "mountPath" $directory }}
{{- $mounts := list $shared }}
{{- $volumes := list (dict "name" "proxy-config" "emptyDir" (dict "medium" "Memory")) (dict "name" "boot" "configMap" (dict "name" (printf "%s-agentgateway-static-config" .Release.Name))) }}

{{- $secrets := list }}
{{- range $values.policy.credentials }}{{ with .secret }}{{ $secrets = append $secrets .name }}{{ end }}{{ end }}
{{- with dig "tokenExchange" "client" "secret" "name" "" $values.policy }}{{ $secrets = append $secrets . }}{{ end }}
{{- range $index, $name := uniq $secrets }}
{{- if eq $name (include "toolplane.secretName" $) }}{{ fail "gateway.policy must not name Toolplane's own Secret" }}{{ end }}
{{- $mounts = append $mounts (dict "name" (print "credentials-" $index) "mountPath" (print "/etc/toolplane/credentials/" $name) "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" (print "credentials-" $index) "secret" (dict "secretName" $name "optional" true)) }}
{{- end }}

{{- $settings := dict
  "TOOLPLANE_GATEWAY" (include "toolplane.toolGateway" .)
  "TOOLPLANE_GATEWAY_URL" (include "toolplane.gatewayUrl" .)
  "TOOLPLANE_BRIDGE_ADDRESS" (include "toolplane.bridgeAddress" .)
  "TOOLPLANE_TOOLSET_ADDRESS" (include "toolplane.toolsetAddress" .)
  "TOOLPLANE_BROKER_ADDRESS" (include "toolplane.brokerAddress" .)
  "TOOLPLANE_CONFIG_ADDRESS" "0.0.0.0:15000"
  "TOOLPLANE_PROXY_DIR" $directory
  "TOOLPLANE_PROXY_PORT" 4000
  "TOOLPLANE_PROXY_MARKER_PORT" 4001
  "TOOLPLANE_PROXY_STATS_ADDRESS" "127.0.0.1:15020"
  "TOOLPLANE_PROXY_READINESS_ADDRESS" "0.0.0.0:15021"
}}
{{- $env := print (include "toolplane.env" $settings) (include "toolplane.natsEnv" (list . "gateway")) }}
{{- if .Values.tokenBroker.enabled }}
{{- $env = print $env (include "toolplane.secretEnv" (list . "TOOLPLANE_BROKER_SECRET" "TOOLPLANE_BROKER_SECRET")) }}
{{- end }}
{{- $agent := dict "root" . "name" "gateway-agent" "values" (dict "resources" $values.agentResources "env" $values.env) "env" $env "ports" (dict "config" 15000) "mounts" $mounts }}
{{ include "toolplane.deployment" (dict "root" . "name" "agentgateway" "values" $values) }}
      terminationGracePeriodSeconds: {{ add $values.drainSeconds 15 }}
      initContainers:
        - name: boot-config
          image: {{ include "toolplane.image" . | quote }}
          command: [cp, /etc/agentgateway/config.yaml, {{ $directory }}/config.json]
          resources: {{ toJson $values.agentResources }}
          {{- include "toolplane.confined" . | nindent 10 }}
          volumeMounts:
            - {{ toJson $shared }}
            - {name: boot, mountPath: /etc/agentgateway, readOnly: true}
        {{- /* As a sidecar it is stopped after the proxy, whose streams and keyed calls pass through it. */}}
        - restartPolicy: Always
          {{- include "toolplane.container" $agent | nindent 10 }}
      containers:
        - name: agentgateway
          image: {{ $values.image | quote }}
          args: [-f, {{ $directory }}/config.json]
          env:
            {{- include "toolplane.secretEnv" (list . "SESSION_KEY" "SESSION_KEY") | indent 12 }}
            - {name: CONNECTION_MIN_TERMINATION_DEADLINE, value: 10s}
            - {name: CONNECTION_TERMINATION_DEADLINE, value: {{ int $values.drainSeconds }}s}
          ports: [{name: mcp, containerPort: 4000}]
          readinessProbe: {httpGet: {path: /healthz/ready, port: 15021}, periodSeconds: 2}
          resources: {{ toJson $values.resources }}
          {{- include "toolplane.confined" . | nindent 10 }}
          volumeMounts: [{name: proxy-config, mountPath: {{ $directory }}, readOnly: true}]
      {{- include "toolplane.volumes" (dict "root" . "name" "gateway-agent" "volumes" $volumes) | nindent 6 }}
{{- /* Port 15000 is the agent's read-only /config. The proxy's admin listener is off. */}}
{{ include "toolplane.service" (dict "root" . "name" "agentgateway" "ports" (dict "http" 4000 "config" 15000)) }}
{{- if ne $values.serviceType "ClusterIP" }}
---
apiVersion: v1
kind: Service
{{ include "toolplane.metadata" (list . "agentgateway-public") }}
spec:
  type: {{ $values.serviceType }}
  selector:
    {{- include "toolplane.selector" (list . "agentgateway") | nindent 4 }}
  ports: [{name: http, port: 4000}]
{{- end }}
{{- end }}
