{{/*
Helm 4 and Flux wait for every object of a release to be Ready, and a pool is not while one of its nodes waits. So an
upgrade leaves out a pool that it would not change, which Helm then keeps as it is. A Ready pool that has fields stays
in, since Helm needs the last manifest to tell which of them a later upgrade removes.
It takes a pool's name, spec and labels, and gives "true" or nothing.
*/}}
{{- define "externalip.poolStaysOut" -}}
{{- $spec := index . 1 }}
{{- $labels := index . 2 }}
{{- with lookup "externalip.dev/v1alpha1" "ExternalIPPool" "" (first .) }}
{{- $kept := eq (dig "metadata" "annotations" "helm.sh/resource-policy" "" .) "keep" }}
{{- $ownLabels := omit (dig "metadata" "labels" dict .) "app.kubernetes.io/managed-by" "helm.toolkit.fluxcd.io/name" "helm.toolkit.fluxcd.io/namespace" }}
{{- $sameLabels := eq (toJson $ownLabels) (toJson (omit $labels "app.kubernetes.io/managed-by")) }}
{{- $sameSpec := eq (toJson (.spec | default dict)) (toJson $spec) }}
{{- $ready := false }}
{{- range dig "status" "conditions" list . }}
{{- $ready = or $ready (and (eq .type "Ready") (eq .status "True")) }}
{{- end }}
{{- if and $kept $sameLabels $sameSpec (or (empty $spec) (not $ready)) }}true{{ end }}
{{- end }}
{{- end }}
