{{- if include "externalip.enabled" . }}
{{- with .Values.metrics }}
{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "externalip.metadataWith" (list $ "metrics.serviceMonitor.labels" .serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "externalip.selectorLabels" $ | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: https
      # The label namespace of a series is that of a claim, and not the operator's own.
      honorLabels: true
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        # The operator signs its own certificate.
        insecureSkipVerify: true
      {{- range $field, $value := pick .serviceMonitor "interval" "scrapeTimeout" "relabelings" "metricRelabelings" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
{{- end }}
{{- if .rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "externalip.metadataWith" (list $ "metrics.rules.labels" .rules.labels) | nindent 2 }}
{{- $spec := $.Files.Get "files/alerts.yaml" | fromYaml }}
{{- range (first $spec.groups).rules }}
{{- $_ := set .annotations "runbook_url" (replace "docs/reference/alerts.md" $.Values.metrics.rules.runbookURL .annotations.runbook_url) }}
{{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "externalip.metadataWith" (list $ "metrics.dashboard.labels" .dashboard.labels) | nindent 2 }}
data:
  externalip-operator.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
{{- end }}
