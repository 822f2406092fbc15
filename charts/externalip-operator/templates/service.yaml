{{- if include "externalip.enabled" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "externalip.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "externalip.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "externalip.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "externalip.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson .Values.networkPolicy.metricsFrom }}
      ports:
        - port: metrics
{{- end }}
{{- end }}
