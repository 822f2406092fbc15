{{/* The cluster id that an operator with these arguments has. The last flag wins, as it does there. */}}
{{- define "externalip.clusterIDOf" -}}
{{- $id := "" }}
{{- $previous := "" }}
{{- range . }}
{{- if hasPrefix "--cluster-id=" . }}{{ $id = trimPrefix "--cluster-id=" . }}{{ end }}
{{- if eq $previous "--cluster-id" }}{{ $id = . }}{{ end }}
{{- $previous = . }}
{{- end }}
{{- $id | default (lookup "v1" "Namespace" "" "kube-system" | dig "metadata" "uid" "") }}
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
