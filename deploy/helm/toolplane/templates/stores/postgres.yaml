{{- if .Values.postgres.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "toolplane.metadata" (list . "postgres") }}
data:
  databases.sql: |
    {{- .Files.Get "files/databases.sql" | nindent 4 }}
{{ include "toolplane.store" (dict "root" . "name" "postgres" "values" .Values.postgres "user" 999 "ports" (dict "postgres" 5432)) }}
      containers:
        - name: postgres
          image: {{ .Values.postgres.image | quote }}
          args: [-c, max_connections=200]
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/cluster}
            {{- range list "POSTGRES_PASSWORD" "POSTGRES_TOOLPLANE_PASSWORD" "POSTGRES_OPENFGA_PASSWORD" }}
            {{- include "toolplane.secretEnv" (list $ . .) | indent 12 }}
            {{- end }}
          ports: [{name: postgres, containerPort: 5432}]
          readinessProbe: {exec: {command: [pg_isready, --host, 127.0.0.1]}, periodSeconds: 2}
          resources: {{ toJson .Values.postgres.resources }}
          {{- include "toolplane.confined" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: init, mountPath: /docker-entrypoint-initdb.d}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: init, configMap: {name: {{ .Release.Name }}-postgres}}
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
{{- end }}
