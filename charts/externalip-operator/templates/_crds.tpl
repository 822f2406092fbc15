{{/* The paths of the fields that only the first of two schemas has, with spaces between. The third item is a prefix. */}}
{{- define "externalip.missingFields" -}}
{{- $installed := (index . 1).properties | default dict }}
{{- $prefix := index . 2 }}
{{- range $name, $field := (first .).properties }}
{{- if hasKey $installed $name }}
{{- include "externalip.missingFields" (list $field (get $installed $name) (printf "%s%s." $prefix $name)) }}
{{- else }} {{ $prefix }}{{ $name }}
{{- end }}
{{- end }}
{{- end }}

{{/*
What the cluster's CRDs lack of the chart's, as JSON: for each kind, the paths of the missing fields of its spec, or
an empty list if the whole kind is missing. With no cluster to look at, or no CRD of ours in it, nothing is missing.
*/}}
{{- define "externalip.outdatedCRDs" -}}
{{- $lacking := dict }}
{{- if lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "externalips.externalip.dev" }}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
{{- $wanted := $.Files.Get $path | fromYaml }}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $wanted.metadata.name }}
{{- $ours := (first $wanted.spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- $theirs := (first .spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- with include "externalip.missingFields" (list $ours $theirs "") | trim }}
{{- $_ := set $lacking $wanted.spec.names.kind (splitList " " .) }}
{{- end }}
{{- else }}
{{- $_ := set $lacking $wanted.spec.names.kind list }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $lacking }}
{{- end }}

{{- define "externalip.applyCRDs" -}}
helm show crds CHART | kubectl apply --server-side --force-conflicts -f -
{{- end }}

{{/* Fails if one of the chart's pools sets a field that the API server would drop. */}}
{{- define "externalip.checkPools" -}}
{{- range $path := (include "externalip.outdatedCRDs" . | fromJson).ExternalIPPool }}
{{- range $name, $value := $.Values.pools }}
{{- range splitList "." $path }}
{{- if kindIs "map" $value }}{{ $value = get $value . }}{{ else }}{{ $value = "" }}{{ end }}
{{- end }}
{{- if $value }}
{{- fail (printf "pools.%s.%s is set, but the installed CRDs are older than this chart and would drop that field; first run: %s" $name $path (include "externalip.applyCRDs" $)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Fails if a value has a field that its schema lacks. It takes the value, the schema and the value's path. Otherwise the
API server would drop a mistyped guard, or refuse the pool only in the middle of an installation.
*/}}
{{- define "externalip.checkFields" -}}
{{- $value := index . 0 }}
{{- $schema := index . 1 }}
{{- $path := index . 2 }}
{{- if and (kindIs "map" $value) $schema.properties }}
{{- range $name, $field := $value }}
{{- if hasKey $schema.properties $name }}
{{- include "externalip.checkFields" (list $field (get $schema.properties $name) (printf "%s.%s" $path $name)) }}
{{- else if not (kindIs "invalid" $field) }}
{{- fail (printf "%s.%s is not a field of an ExternalIPPool's spec; remove it, or use one of: %s" $path $name (keys $schema.properties | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}
{{- else if and (kindIs "slice" $value) $schema.items }}
{{- range $i, $item := $value }}
{{- include "externalip.checkFields" (list $item $schema.items (printf "%s[%d]" $path $i)) }}
{{- end }}
{{- end }}
{{- end }}
