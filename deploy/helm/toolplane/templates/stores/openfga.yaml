{{- if not .Values.openfga.url }}
{{- $self := dict "root" . "name" "openfga" "values" .Values.openfga "ports" (dict "http" 8080) }}
{{- $uri := printf "postgres://openfga@%s:5432/openfga" (include "toolplane.host" (list . "postgres")) }}
{{- $datastore := print (include "toolplane.env" (dict "OPENFGA_DATASTORE_ENGINE" "postgres" "OPENFGA_DATASTORE_URI" $uri)) (include "toolplane.secretEnv" (list . "OPENFGA_DATASTORE_PASSWORD" "POSTGRES_OPENFGA_PASSWORD")) }}
{{ include "toolplane.service" $self }}
{{ include "toolplane.deployment" $self }}
      initContainers:
        - name: migrate
          image: {{ .Values.openfga.image | quote }}
          args: [migrate]
          env:
            {{- $datastore | indent 12 }}
          resources: {{ toJson .Values.openfga.resources }}
          {{- include "toolplane.confined" . | nindent 10 }}
      containers:
        - name: openfga
          image: {{ .Values.openfga.image | quote }}
          args:
            - run
            - --http-addr=0.0.0.0:8080
            - --grpc-addr=127.0.0.1:8081
            - --authn-method=preshared
            - --playground-enabled=false
            - --metrics-enabled=false
            - --log-level=warn
          env:
            {{- $datastore | indent 12 }}
            {{- include "toolplane.secretEnv" (list . "OPENFGA_AUTHN_PRESHARED_KEYS" "OPENFGA_TOKEN") | indent 12 }}
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 2}
          resources: {{ toJson .Values.openfga.resources }}
          {{- include "toolplane.confined" . | nindent 10 }}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
{{- end }}
