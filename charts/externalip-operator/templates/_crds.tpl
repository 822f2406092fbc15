{{/* The schema of the spec in a CRD, as JSON. */}}
{{- define "externalip.specSchema" -}}
{{- toJson (first .spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- end }}

{{/* "true" if a schema's minimum or enum refuses a value. It takes the value and the schema. */}}
{{- define "externalip.refuses" -}}
{{- $value := first . }}
{{- $schema := last . }}
{{- if and (hasKey $schema "minimum") (lt (float64 $value) (float64 $schema.minimum)) }}true
{{- else if and $schema.enum (not (has $value $schema.enum)) }}true
{{- end }}
{{- end }}

{{/*
Takes out of a value, in place, what the chart's schema accepts and the installed one does not yet. It takes the value
and those two schemas.
*/}}
{{- define "externalip.dropNewFields" -}}
{{- $value := index . 0 }}
{{- $ours := index . 1 }}
{{- $installed := index . 2 }}
{{- if and (kindIs "map" $value) $ours.properties }}
{{- range $name, $field := $value }}
{{- $new := get $ours.properties $name | default dict }}
{{- $old := get ($installed.properties | default dict) $name }}
{{- if or (not $old) (and (include "externalip.refuses" (list $field $old)) (not (include "externalip.refuses" (list $field $new)))) }}
{{- $_ := unset $value $name }}
{{- else }}
{{- include "externalip.dropNewFields" (list $field $new $old) }}
{{- end }}
{{- end }}
{{- else if and (kindIs "slice" $value) $ours.items $installed.items }}
{{- range $value }}
{{- include "externalip.dropNewFields" (list . $ours.items $installed.items) }}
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
