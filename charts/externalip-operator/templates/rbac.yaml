{{- if include "externalip.enabled" . }}
{{- $name := include "externalip.fullname" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "externalip.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "externalip.labels" . | nindent 4 }}
  {{- $annotations := deepCopy (.Values.serviceAccount.annotations | default dict) }}
  {{- if and (eq .Values.provider "gcp") (.Values.gcp).serviceAccount }}
  {{- $_ := set $annotations "iam.gke.io/gcp-service-account" .Values.gcp.serviceAccount }}
  {{- end }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "externalip.labels" . | nindent 4 }}
rules:
  - apiGroups: [externalip.dev]
    resources: [externalips]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [externalip.dev]
    resources: [externalippools]
    verbs: [get, list, watch, patch]
  - apiGroups: [externalip.dev]
    resources: [externalipclaims]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [externalip.dev]
    resources: [externalips/status, externalippools/status, externalipclaims/status]
    verbs: [update]
  - apiGroups: [externalip.dev]
    resources: [externalipfirewalls]
    verbs: [get, list, watch, patch]
  - apiGroups: [externalip.dev]
    resources: [externalipfirewalls/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Pools select namespaces by their labels, and the UID of kube-system is the default cluster id.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Server-side apply names the object that it creates, so even that right is limited to these four.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - externalips.externalip.dev
      - externalippools.externalip.dev
      - externalipclaims.externalip.dev
      - externalipfirewalls.externalip.dev
    verbs: [get{{ if include "externalip.managesCRDs" . }}, create, patch{{ end }}]
  # These are for Services, and are used only while a pool allows them.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services/status]
    verbs: [patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [externalip.dev]
    resources: [externalipclaims]
    verbs: [patch, delete]
  # These two show whether kube-proxy runs in IPVS mode, under which Services are refused.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [kube-proxy]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-proxy, kube-proxy-config]
    verbs: [get]
  # This shows whether pods' own connections use an address that is bound to their IP.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [aws-node]
    verbs: [get]
  # These two check who reads the metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "externalip.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [externalip-operator{{ include "externalip.scopeSuffix" . }}]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      - externalip-report{{ include "externalip.scopeSuffix" . }}
      - externalip-installation{{ include "externalip.scopeSuffix" . }}
    verbs: [get, update]
  - apiGroups: [externaldns.k8s.io]
    resources: [dnsendpoints]
    verbs: [get, create, update, delete]
  # Companion Services and their endpoints.
  - apiGroups: [""]
    resources: [services]
    verbs: [create, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [create, update, delete]
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "externalip.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "externalip.serviceAccount" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
