{{- if include "externalip.enabled" . }}
{{- include "externalip.checkPools" . }}
{{- $crd := .Files.Get "crds/externalip.dev_externalippools.yaml" | fromYaml }}
{{- $schema := (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- range $name, $spec := .Values.pools }}
{{- if kindIs "map" $spec }}
{{- include "externalip.checkFields" (list $spec $schema (printf "pools.%s" $name)) }}
---
apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: {{ quote $name }}
  labels:
    {{- $filter := empty $.Values.watchFilter | ternary dict (dict "externalip.dev/watch-filter" $.Values.watchFilter) }}
    {{- include "externalip.labelsWith" (list $ "watchFilter" $filter) | nindent 4 }}
  # Deleting a pool takes its addresses off their nodes, so no tool may do that in passing.
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,SkipDryRunOnMissingResource=true
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
