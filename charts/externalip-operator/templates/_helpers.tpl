{{/*
After `helm upgrade --reuse-values`, a value that the earlier release lacked is missing. The templates therefore have
a default of their own for each such value.
*/}}

{{- define "externalip.enabled" -}}
{{- if ne (toString .Values.enabled) "false" }}true{{ end -}}
{{- end }}

{{- define "externalip.managesCRDs" -}}
{{- if ne (toString .Values.manageCRDs) "false" }}true{{ end -}}
{{- end }}

{{- define "externalip.name" -}}
{{- .Values.nameOverride | default .Chart.Name -}}
{{- end }}

{{- define "externalip.fullname" -}}
{{- $name := include "externalip.name" . -}}
{{- $full := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- .Values.fullnameOverride | default ($full | trunc 48 | trimSuffix "-") -}}
{{- end }}

{{- define "externalip.selectorLabels" -}}
app.kubernetes.io/name: {{ include "externalip.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* An object's labels. It takes the root, the name of a value that has more labels, and that value. */}}
{{- define "externalip.labelsWith" -}}
{{- $root := index . 0 }}
{{- $selector := include "externalip.selectorLabels" $root | fromYaml }}
{{- $all := deepCopy $selector }}
{{- range list (list "commonLabels" $root.Values.commonLabels) (rest .) }}
{{- $source := first . }}
{{- range $key, $value := last . }}
{{- if and (hasKey $selector $key) (ne $value (get $selector $key)) }}
{{- fail (printf "%s sets %s to %q, but the chart selects its pods by the value %q; remove that label from %s" $source $key $value (get $selector $key) $source) }}
{{- end }}
{{- $_ := set $all $key $value }}
{{- end }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{- define "externalip.labels" -}}
{{- include "externalip.labelsWith" (list . "" dict) }}
{{- end }}

{{/* The metadata of a namespaced object that has the release's name. It takes what labelsWith takes. */}}
{{- define "externalip.metadataWith" -}}
name: {{ include "externalip.fullname" (first .) }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "externalip.labelsWith" . | nindent 2 }}
{{- end }}

{{- define "externalip.metadata" -}}
{{- include "externalip.metadataWith" (list . "" dict) }}
{{- end }}

{{- define "externalip.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "externalip.fullname" .) | quote -}}
{{- end }}

{{- define "externalip.image" -}}
{{- with .Values.image -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* What the operator appends to the names of its Lease and its ConfigMaps. */}}
{{- define "externalip.scopeSuffix" -}}
{{- with .Values.watchFilter }}-{{ sha256sum . | trunc 8 }}{{ end -}}
{{- end }}

{{/* One argument. The kubelet would expand $(NAME) in it. */}}
{{- define "externalip.arg" -}}
- {{ . | replace "$" "$$" | toJson }}
{{- end }}

{{/* The value of a flag. It takes the flag and the arguments, of which the last wins, as it does in the operator. */}}
{{- define "externalip.flagValue" -}}
{{- $flag := first . }}
{{- $value := "" }}
{{- $previous := "" }}
{{- range last . }}
{{- if hasPrefix (print $flag "=") . }}{{ $value = trimPrefix (print $flag "=") . }}{{ end }}
{{- if eq $previous $flag }}{{ $value = . }}{{ end }}
{{- $previous = . }}
{{- end }}
{{- $value }}
{{- end }}
