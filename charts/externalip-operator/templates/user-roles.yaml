{{- if include "externalip.enabled" . }}
{{- $name := include "externalip.fullname" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics-reader
  labels:
    {{- include "externalip.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- range $role, $verbs := dict "view" "get, list, watch" "admin" "get, list, watch, create, update, patch, delete" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    {{- include "externalip.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: {{ $.Values.rbac.aggregate | quote }}
rules:
  - apiGroups: [externalip.dev]
    resources: [externalips, externalippools, externalipfirewalls]
    verbs: [{{ $verbs }}]
{{- end }}
{{- $write := "get, list, watch, create, update, patch, delete, deletecollection" }}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" $write }}
---
# A claim reaches nothing that its pool does not allow, so whoever may edit a namespace may make one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-claims-{{ $role }}
  labels:
    {{- include "externalip.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: {{ $.Values.rbac.aggregate | quote }}
    rbac.authorization.k8s.io/aggregate-to-admin: {{ $.Values.rbac.aggregate | quote }}
rules:
  - apiGroups: [externalip.dev]
    resources: [externalipclaims]
    verbs: [{{ $verbs }}]
{{- end }}
{{- end }}
