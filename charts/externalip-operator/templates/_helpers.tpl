{{- define "externalip.fullname" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 48 | trimSuffix "-" -}}
{{- end }}

{{- define "externalip.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The metadata of a namespaced object that has the release's name. */}}
{{- define "externalip.metadata" -}}
name: {{ include "externalip.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "externalip.labels" . | nindent 2 }}
{{- end }}

{{- define "externalip.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "externalip.fullname" .) | quote -}}
{{- end }}

{{/* What the operator appends to the names of its Lease and its report. */}}
{{- define "externalip.scopeSuffix" -}}
{{- with .Values.watchFilter }}-{{ sha256sum . | trunc 8 }}{{ end -}}
{{- end }}

{{/* One argument. The kubelet would expand $(NAME) in it. */}}
{{- define "externalip.arg" -}}
- {{ . | replace "$" "$$" | toJson }}
{{- end }}
