{{/*
What the values mean: this release's manifests, and the inputs of files/generated/, as JSON.
The bridge refuses a route whose fingerprint is not the route service's, so a mistake here opens nothing.
*/}}

{{/* The gateway's auth, with every default filled in. */}}
{{- define "toolplane.auth" -}}
{{- $auth := deepCopy .Values.auth }}
{{- $caipe := .Values.global.agentgateway.static.jwtAuth }}
{{- if $caipe.enabled }}
  {{- if eq $auth.mode "none" }}{{ fail "auth.mode is none, but global.agentgateway.static.jwtAuth is enabled" }}{{ end }}
  {{- range $field := list "issuer" "jwksUrl" "audiences" }}
    {{- with get $caipe $field }}{{ $_ := set $auth $field . }}{{ end }}
  {{- end }}
{{- end }}
{{- if eq $auth.mode "none" }}
  {{- $auth = dict "mode" "none" }}
{{- else if not $auth.issuer }}
  {{- fail "Say who may call: set auth.issuer and auth.jwksUrl to require tokens, or auth.mode=none to let everyone use every route" }}
{{- else if not $auth.jwksUrl }}
  {{- fail "auth.jwksUrl must be set: it is the jwks_uri of the issuer's discovery document" }}
{{- else if has .Values.api.audience $auth.audiences }}
  {{- fail "auth.audiences must not hold api.audience: upstreams are handed the gateway's tokens" }}
{{- end }}
{{- range list "clientIds" "requiredClaims" "issuers" }}{{ if not (get $auth .) }}{{ $_ := unset $auth . }}{{ end }}{{ end }}
{{- toJson $auth }}
{{- end }}

{{/* Not empty if the pods that check tokens need a token of their own, to fetch the cluster's keys with. */}}
{{- define "toolplane.clusterKeys" -}}
{{- if .Values.clusterKeys }}true{{ end }}
{{- range concat .Values.auth.issuers .Values.api.issuers }}{{ if .inCluster }}true{{ end }}{{ end }}
{{- end }}

{{/* The inputs that are the same for every target. */}}
{{- define "toolplane.inputs" -}}
{{- $policy := .Values.gateway.policy }}{{ $mode := include "toolplane.mode" . }}
{{- $inputs := merge (include "toolplane.auth" . | fromJson) (pick $policy "agentContext" "corsOrigins") }}
{{- $callerHeaders := list }}
{{- range include "toolplane.callerHeaders" . | fromJsonArray }}{{ $callerHeaders = append $callerHeaders (lower .name) }}{{ end }}
{{- $public := include "toolplane.url" (list . ($policy.publicUrl | default "")) | fromJson }}
{{- if and $policy.publicUrl (ne ($public.path | default "") "/") }}
  {{- fail "gateway.policy.publicUrl must be a scheme, a host and perhaps a port, with no path" }}
{{- end }}
{{- $jwks := include "toolplane.url" (list . ($inputs.jwksUrl | default "")) | fromJson }}
{{- if and $inputs.jwksUrl (not $jwks) (eq $mode "gateway-api") }}
  {{- fail "auth.jwksUrl must be spelt plainly in gateway-api mode: no fragment, no . or .. in its path, and special characters percent-encoded" }}
{{- end }}
{{- $issuerRules := list }}
{{- range $inputs.issuers }}{{ $issuerRules = append $issuerRules (omit . "jwksUrl" "ca" "inCluster") }}{{ end }}
{{- range $input, $value := dict
  "issuerRules" $issuerRules
  "routingMode" $mode
  "toolGateway" (include "toolplane.toolGateway" .)
  "gateway" (printf "%s-agentgateway-proxy" .Release.Name)
  "namespace" .Release.Namespace
  "bridgeService" (printf "%s-authz-bridge" .Release.Name)
  "bridgeAddress" (include "toolplane.bridgeAddress" .)
  "toolsetService" (include "toolplane.toolsetService" .)
  "toolsetAddress" (include "toolplane.toolsetAddress" .)
  "refusalStatus" ($policy.refusalStatus | default 403 | toString)
  "agentClients" ($policy.agentClients | default dict)
  "callerHeaders" (uniq $callerHeaders)
  "public" $public
  "scope" (dig "signIn" "scopes" list $policy | join " ")
  "jwks" $jwks
}}{{ $_ := set $inputs $input $value }}{{ end }}
{{- toJson $inputs }}
{{- end }}

{{/* Takes (list RULES ID). The import and discovery give the same name, so imported grants find the route. */}}
{{- define "toolplane.routeName" -}}
{{- $form := (first .).routeName }}{{ $id := last . }}
{{- if and (regexMatch $form.label $id) (le (len $id) (int $form.maxLength)) }}{{ $id }}
{{- else }}
  {{- $words := regexFindAll $form.word (lower $id | trunc (int $form.characters)) -1 }}
  {{- $form.prefix }}{{ append $words (sha256sum $id | trunc (int $form.hashDigits)) | join $form.separator }}
{{- end }}
{{- end }}

{{/* Takes (list $ TARGET HOST RULES), and gives the mode. */}}
{{- define "toolplane.upstreamAuth" -}}
{{- $target := index . 1 }}{{ $rules := last . }}
{{- $provider := $target.providerTokenAuth }}
{{- range $target.credential_sources | default $target.credentialSources }}
  {{- if and (eq .target "header") (has .kind (list "provider_connection" "caller_token")) }}{{ $provider = true }}{{ end }}
{{- end }}
{{- $trusted := dig "trustedUpstreams" $rules.clusterLocalHosts (first .).Values.gateway.policy }}
{{- if $provider }}header
{{- else if dig "forwardToken" (include "toolplane.hostListed" (list $rules $trusted (index . 2))) $target }}forward
{{- else }}none
{{- end }}
{{- end }}

{{/* Takes (list RULES TARGET). CAIPE's servers read these by name, and some use a shared key when one is absent. */}}
{{- define "toolplane.forwardHeaders" -}}
{{- $target := last . }}
{{- $names := $target.forwardHeaders | default list }}
{{- $sources := $target.credential_sources | default $target.credentialSources }}
{{- if or $target.providerTokenAuth $sources (has $target.id (first .).providers) }}{{ $names = append $names (first .).providerTokenHeader }}{{ end }}
{{- range $sources }}{{ if and (eq .target "header") .name }}{{ $names = append $names .name }}{{ end }}{{ end }}
{{- toJson (without (join " " $names | lower | splitList " ") "" "authorization" | uniq | sortAlpha) }}
{{- end }}

{{/* The policy's own, and those that targets ask for, so that no other route is sent them. */}}
{{- define "toolplane.callerHeaders" -}}
{{- $rules := include "toolplane.rules" . | fromYaml }}
{{- $listed := .Values.gateway.policy.callerHeaders | default list }}
{{- range append .Values.global.agentgateway.extraMcpTargets .Values.global.agentgateway.knowledgeBaseTarget }}
  {{- range without (include "toolplane.forwardHeaders" (list $rules .) | fromJsonArray) $rules.providerTokenHeader }}
    {{- $listed = append $listed (dict "name" .) }}
  {{- end }}
{{- end }}
{{- toJson (uniq $listed) }}
{{- end }}

{{/* Takes (list $ TARGET INPUTS). Gives the inputs with the target's own, its `route` as resolved, and its fingerprint. */}}
{{- define "toolplane.route" -}}
{{- $ := first . }}{{ $target := index . 1 }}{{ $id := $target.id }}
{{- $rules := include "toolplane.rules" $ | fromYaml }}
{{- $host := tpl $target.host $ }}
{{- $path := $target.path | default (ternary "/sse" "/mcp" (eq ($target.protocol | default "") "SSE")) }}
{{- $upstream := include "toolplane.url" (list $ (printf "%s://%s:%d%s" ($target.scheme | default "http") $host (int $target.port) $path)) | fromJson }}
{{- if or (not $upstream) (ne $upstream.host $host) }}
  {{- fail (printf "target %s: host must be a host name or an IPv4 address, with no scheme or port" $id) }}
{{- end }}
{{- if and (regexMatch $rules.url.address $host) (eq (include "toolplane.mode" $) "gateway-api") }}
  {{- fail (printf "target %s: gateway-api mode needs a host name, not an address" $id) }}
{{- end }}
{{- if and $target.pathPrefix (ne (trimSuffix "/" $target.pathPrefix) (printf "/mcp/%s" $id)) }}
  {{- fail (printf "target %s: pathPrefix can only be /mcp/%s; change the id to change the path" $id $id) }}
{{- end }}
{{- $sse := regexMatch $rules.url.sse $path }}
{{- with $target.protocol }}{{ $sse = eq . "SSE" }}{{ end }}
{{- $headers := include "toolplane.forwardHeaders" (list $rules $target) | fromJsonArray }}
{{- $inputs := merge (dict
  "target" $target
  "name" (include "toolplane.routeName" (list $rules $id))
  "serverId" $id
  "upstream" $upstream
  "sse" $sse
  "upstreamAuth" (include "toolplane.upstreamAuth" (list $ $target $host $rules))
  "forwardHeaders" $headers
  "providerHeader" (has $rules.providerTokenHeader $headers)
  "otherHeaders" (without $headers $rules.providerTokenHeader)
) (last .) }}
{{- $resolved := include "toolplane.generated" (list $ "resolved" $inputs) | fromJson }}
{{- $fingerprint := include "toolplane.generated" (list $ "fingerprint" $resolved) | fromJson }}
{{- toJson (merge $inputs (pick $resolved "route") $fingerprint) }}
{{- end }}

{{/* A route for each enabled target, by server id. */}}
{{- define "toolplane.routes" -}}
{{- $values := .Values.global.agentgateway }}
{{- range $other := list "githubMcpServer" "scheduler" }}
  {{- if dig $other "enabled" false $values }}{{ fail (printf "global.agentgateway.%s is not read; list that server in extraMcpTargets" $other) }}{{ end }}
{{- end }}
{{- $knowledgeBase := dict "id" "knowledge-base" "host" "rag-server.{{ .Release.Namespace }}.svc.cluster.local" "port" 9446 "providerTokenAuth" true }}
{{- range $key, $value := $values.knowledgeBaseTarget }}{{ $_ := set $knowledgeBase $key $value }}{{ end }}
{{- $inputs := include "toolplane.inputs" . | fromJson }}
{{- $routes := dict }}
{{- range prepend $values.extraMcpTargets $knowledgeBase }}
  {{- if dig "enabled" true . }}
    {{- if hasKey $routes .id }}{{ fail (printf "two targets have the id %s" .id) }}{{ end }}
    {{- $_ := set $routes .id (include "toolplane.route" (list $ . $inputs) | fromJson) }}
  {{- end }}
{{- end }}
{{- toJson $routes }}
{{- end }}

{{/* The gateway runs in the release's namespace, so by default it trusts the Services there, and its own targets. */}}
{{- define "toolplane.gatewayPolicy" -}}
{{- $rules := include "toolplane.rules" . | fromYaml }}
{{- $trusted := list }}
{{- range $rules.servicesIn }}{{ $trusted = append $trusted (printf . $.Release.Namespace) }}{{ end }}
{{- range include "toolplane.routes" . | fromJson }}
  {{- if and .route.forwardBearer (include "toolplane.hostListed" (list $rules $rules.clusterLocalHosts .upstream.host)) }}
    {{- $trusted = append $trusted (lower .upstream.host | trimSuffix ".") }}
  {{- end }}
{{- end }}
{{- $policy := dict "auth" (include "toolplane.auth" . | fromJson) "routingMode" (include "toolplane.mode" .) }}
{{- $_ := set $policy "trustedUpstreams" (dig "trustedUpstreams" (uniq $trusted) .Values.gateway.policy) }}
{{- with include "toolplane.callerHeaders" . | fromJsonArray }}{{ $_ := set $policy "callerHeaders" . }}{{ end }}
{{- toJson (merge $policy .Values.gateway.policy) }}
{{- end }}
