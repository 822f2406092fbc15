{{- with .Values.metrics }}
{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "externalip.metadata" $ | nindent 2 }}
    {{- with .serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "externalip.labels" $ | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        # The operator signs its own certificate.
        insecureSkipVerify: true
{{- end }}
{{- if .rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "externalip.metadata" $ | nindent 2 }}
    {{- with .rules.labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- $spec := $.Files.Get "files/alerts.yaml" | fromYaml }}
{{- range (first $spec.groups).rules }}
{{- $_ := set .annotations "runbook_url" (replace "docs/troubleshooting.md" $.Values.metrics.rules.runbookURL .annotations.runbook_url) }}
{{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "externalip.metadata" $ | nindent 2 }}
    {{- with .dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  externalip-operator.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
