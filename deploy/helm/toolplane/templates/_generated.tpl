{{/*
Reads files/generated/, which `npm run docs` makes by running the route service's own code. No rule of the proxy's config
belongs in a template. Three steps run on the values themselves: naming a route, matching a host to a glob, and splitting
a URL. They only apply the patterns in rules.yaml, and test/deploy/chart-values.test.ts holds them to the services' answers.
*/}}

{{/* Takes (list $ FILE INPUTS), and gives JSON. Only the file is run as a template, and never an input. */}}
{{- define "toolplane.generated" -}}
{{- $ := first . }}
{{- $text := $.Files.Get (printf "files/generated/%s.yaml" (index . 1)) }}
{{- $filled := tpl $text (set (last .) "Template" $.Template) | fromYaml }}
{{- with $filled.Error }}{{ fail . }}{{ end }}
{{- toJson $filled }}
{{- end }}

{{- define "toolplane.rules" -}}
{{ .Files.Get "files/generated/rules.yaml" }}
{{- end }}

{{/* Takes (list $ URL). Gives its parts, or none if the route service might spell it another way. */}}
{{- define "toolplane.url" -}}
{{- $rules := (include "toolplane.rules" (first .) | fromYaml).url }}{{ $url := last . }}
{{- $parts := dict }}
{{- if and (regexMatch $rules.parts $url) (not (regexMatch $rules.dotSegment $url)) (not (regexMatch $rules.hexAddress $url)) }}
  {{- range $part, $groups := $rules.groups }}
    {{- $_ := set $parts $part (regexReplaceAll $rules.parts $url $groups) }}
  {{- end }}
{{- end }}
{{- toJson $parts }}
{{- end }}

{{/* Takes (list RULES PATTERNS HOST), and gives nothing if none matches. An address range is not looked into. */}}
{{- define "toolplane.hostListed" -}}
{{- $rules := first . }}{{ $host := last . | lower | trimSuffix "." }}
{{- range index . 1 }}
  {{- $pattern := regexQuoteMeta . }}
  {{- if not (regexMatch $rules.url.address $host) }}
    {{- range $wildcard, $matches := $rules.wildcards }}{{ $pattern = replace (regexQuoteMeta $wildcard) $matches $pattern }}{{ end }}
  {{- end }}
  {{- if regexMatch (printf "^%s$" $pattern) $host }}true{{ end }}
{{- end }}
{{- end }}
