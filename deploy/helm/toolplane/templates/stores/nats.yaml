{{- if not .Values.nats.url }}
{{- $config := .Files.Get "files/nats.conf" }}
apiVersion: v1
kind: ConfigMap
{{ include "toolplane.metadata" (list . "nats") }}
data:
  nats.conf: |
    {{- $config | nindent 4 }}
{{ include "toolplane.store" (dict "root" . "name" "nats" "values" .Values.nats "ports" (dict "nats" 4222) "restartOn" $config) }}
      containers:
        - name: nats
          image: {{ .Values.nats.image | quote }}
          args: [--config, /etc/nats/nats.conf, --addr, 0.0.0.0, --port, "4222", --jetstream, --store_dir, /data]
          env:
            {{- range list "CONTROL" "BRIDGE" "GATEWAY" "PROBER" "TOOLSETS" }}
            {{- /* With no toolset-server the Secret need not have its password, and the account gets one that opens more already. */}}
            {{- $unused := and (eq . "TOOLSETS") (not $.Values.toolsetServer.enabled) }}
            {{- include "toolplane.secretEnv" (list $ . (printf "NATS_%s_PASSWORD" (ternary "CONTROL" . $unused))) | indent 12 }}
            - {name: NATS_{{ . }}_PASSWORD, value: '"$({{ . }})"'}
            {{- end }}
          ports: [{name: nats, containerPort: 4222}]
          readinessProbe: {tcpSocket: {port: 4222}, periodSeconds: 2}
          resources: {{ toJson .Values.nats.resources }}
          {{- include "toolplane.confined" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/nats}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}-nats}}
{{- end }}
