{{- if include "externalip.enabled" . }}
{{- $crd := .Files.Get "crds/externalip.dev_externalippools.yaml" | fromYaml }}
{{- $schema := include "externalip.specSchema" $crd | fromJson }}
{{- $installed := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name | default $crd }}
{{- $installedSchema := include "externalip.specSchema" $installed | fromJson }}
{{- range $name, $spec := .Values.pools }}
{{- if kindIs "map" $spec }}
{{- include "externalip.checkFields" (list $spec $schema (printf "pools.%s" $name)) }}
{{- $filter := empty $.Values.watchFilter | ternary dict (dict "externalip.dev/watch-filter" $.Values.watchFilter) }}
{{- $labels := include "externalip.labelsWith" (list $ "watchFilter" $filter) }}
{{- if not (and $.Release.IsUpgrade (include "externalip.poolStaysOut" (list $name $spec (fromYaml $labels)))) }}
{{- $accepted := deepCopy $spec }}
{{- include "externalip.dropNewFields" (list $accepted $schema $installedSchema) }}
---
apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: {{ quote $name }}
  labels:
    {{- $labels | nindent 4 }}
  # Deleting a pool takes its addresses off their nodes, so no tool may do that in passing.
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,SkipDryRunOnMissingResource=true
    {{- if ne (toJson $accepted) (toJson $spec) }}
    # The installed CRD would refuse a part of this spec. The operator applies all of it once it has upgraded the CRD.
    externalip.dev/pending-spec: {{ toJson $spec | toJson }}
    {{- end }}
spec: {{- toYaml $accepted | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
