{{/* The cluster id that an operator with these arguments has. */}}
{{- define "externalip.clusterIDOf" -}}
{{- include "externalip.flagValue" (list "--cluster-id" .) | default (lookup "v1" "Namespace" "" "kube-system" | dig "metadata" "uid" "") }}
{{- end }}

{{/* The id that the operator has recorded. Release 0.1 recorded none, so its Deployment has to tell. */}}
{{- define "externalip.installedClusterID" -}}
{{- $record := printf "externalip-installation%s" (include "externalip.scopeSuffix" .) }}
{{- $id := lookup "v1" "ConfigMap" .Release.Namespace $record | dig "data" "clusterID" "" }}
{{- if and (not $id) .Release.IsUpgrade }}
{{- $deployment := lookup "apps/v1" "Deployment" .Release.Namespace (include "externalip.fullname" .) }}
{{- range dig "spec" "template" "spec" "containers" list $deployment }}
{{- if eq .name "operator" }}{{ $id = include "externalip.clusterIDOf" .args }}{{ end }}
{{- end }}
{{- end }}
{{- $id }}
{{- end }}

{{/* Fails if the cluster id would change while addresses exist. With no cluster to look at, it finds nothing. */}}
{{- define "externalip.checkClusterID" -}}
{{- if and (not .Values.allowClusterIDChange) (.Capabilities.APIVersions.Has "externalip.dev/v1alpha1/ExternalIP") }}
{{- $old := include "externalip.installedClusterID" . }}
{{- $new := include "externalip.clusterIDOf" (prepend (.Values.extraArgs | default list) (printf "--cluster-id=%s" (.Values.clusterID | default ""))) }}
{{- if and $old (ne $old $new) }}
{{- range (lookup "externalip.dev/v1alpha1" "ExternalIP" "" "").items }}
{{- $handled := or (not $.Values.watchFilter) (eq $.Values.watchFilter (dig "metadata" "labels" "externalip.dev/watch-filter" "" .)) }}
{{- if and $handled (dig "status" "origin" "" .) (dig "status" "addressID" "" .) }}
{{- fail (printf "the cluster id would change from %q to %q, and the operator would stop managing its addresses, such as that of ExternalIP %s; set clusterID=%s, or set allowClusterIDChange=true if you mean it" $old $new .metadata.name $old) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Fails if the watch filter would change under running pods. It is part of the Lease's name, so two would lead. */}}
{{- define "externalip.checkWatchFilter" -}}
{{- $deployment := lookup "apps/v1" "Deployment" .Release.Namespace (include "externalip.fullname" .) }}
{{- $new := include "externalip.flagValue" (list "--watch-filter" (.Values.extraArgs | default list)) | default .Values.watchFilter | default "" }}
{{- range dig "spec" "template" "spec" "containers" list $deployment }}
{{- $old := include "externalip.flagValue" (list "--watch-filter" .args) }}
{{- if and (eq .name "operator") (ne $old $new) (dig "status" "replicas" 0 $deployment) }}
{{- fail (printf "watchFilter would change from %q to %q while the operator runs, and an old pod and a new one would both lead; first upgrade with replicas=0, and wait until the pods have gone" $old $new) }}
{{- end }}
{{- end }}
{{- end }}
