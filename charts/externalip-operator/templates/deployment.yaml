{{- if include "externalip.enabled" . }}
{{- $tencent := eq .Values.provider "tencent" }}
{{- $secret := .Values.credentials.existingSecret }}
{{- $oidc := and $tencent .Values.tencent.oidc.roleARN }}
{{- $gcp := eq .Values.provider "gcp" }}
{{- $mountsCredentials := and (or $tencent $gcp) (or $secret $oidc) }}
{{- $probePort := (.Values.healthProbe).port | default 8081 }}
{{- if eq (int $probePort) (int .Values.metrics.port) }}
{{- fail (printf "healthProbe.port and metrics.port are both %v; change one of them" $probePort) }}
{{- end }}
{{- if and (eq (toString .Values.dnsPolicy) "None") (not (.Values.dnsConfig).nameservers) }}
{{- fail "dnsPolicy is None, so the pods would have no DNS server; set dnsConfig.nameservers" }}
{{- end }}
{{- $namesGoogleKey := false }}
{{- range .Values.env }}{{ if eq .name "GOOGLE_APPLICATION_CREDENTIALS" }}{{ $namesGoogleKey = true }}{{ end }}{{ end }}
{{- if and $gcp .Values.hostNetwork (not $secret) (not $namesGoogleKey) }}
{{- fail "a pod with hostNetwork bypasses Workload Identity, and would act as its node's service account; turn hostNetwork off, set credentials.existingSecret, or put GOOGLE_APPLICATION_CREDENTIALS into env (with an empty value if you do mean the node's account)" }}
{{- end }}
{{- include "externalip.checkClusterID" . }}
{{- include "externalip.checkWatchFilter" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "externalip.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  # A new pod cannot start on a node where an old one still has the ports.
  strategy:
    rollingUpdate:
      maxUnavailable: 1
  {{- end }}
  selector:
    matchLabels:
      {{- include "externalip.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "externalip.labelsWith" (list . "podLabels" .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "externalip.serviceAccount" . }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.dnsPolicy | default (and .Values.hostNetwork "ClusterFirstWithHostNet") }}
      dnsPolicy: {{ . }}
      {{- end }}
      {{- with .Values.dnsConfig }}
      dnsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      tolerations:
        {{- range .Values.taintKeys }}
        - key: {{ quote . }}
          operator: Exists
        {{- end }}
        {{- with .Values.tolerations }}{{ toYaml . | nindent 8 }}{{ end }}
      affinity:
        {{- with .Values.affinity }}{{ toYaml . | nindent 8 }}
        {{- else }}
        {{- if and $gcp (not .Values.cloudAPIPrivate) }}
        # A replica cannot change the external IP of its own node, so a failover from or to that node would wait.
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: externalip.dev/address, operator: DoesNotExist}
                  - {key: externalip.dev/pool, operator: DoesNotExist}
        {{- end }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "externalip.selectorLabels" . | nindent 20 }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- /* Without a selector, a constraint counts no pods and so spreads nothing. */}}
        {{- $ownPods := dict "matchLabels" (include "externalip.selectorLabels" $ | fromYaml) }}
        {{- range . }}
        - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $ownPods) | toYaml | indent 10 | trim }}
        {{- end }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "externalip.selectorLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      securityContext:
        {{- with .Values.podSecurityContext }}{{ toYaml . | nindent 8 }}
        {{- else }}
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
        {{- end }}
      containers:
        - name: operator
          image: {{ include "externalip.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --provider={{ .Values.provider }}
            - --leader-elect
            - --namespace={{ .Release.Namespace }}
            - --metrics-bind-address=:{{ .Values.metrics.port }}
            - --health-probe-bind-address=:{{ $probePort }}
            {{- if .Values.allowClusterIDChange }}
            - --allow-cluster-id-change
            {{- end }}
            {{- if not (include "externalip.managesCRDs" .) }}
            - --manage-crds=false
            {{- end }}
            - --resync-period={{ .Values.resyncPeriod }}
            {{- with .Values.releaseAfter }}
            - --release-after={{ . }}
            {{- end }}
            {{- with .Values.kubeProxyMode }}
            - --kube-proxy-mode={{ . }}
            {{- end }}
            {{- if and $gcp (.Values.gcp).project }}
            - --gcp-project={{ .Values.gcp.project }}
            {{- end }}
            {{- if .Values.cloudAPIPrivate }}
            - --cloud-api-private
            {{- end }}
            - --orphan-policy={{ .Values.orphanPolicy }}
            - --orphan-grace={{ .Values.orphanGrace }}
            - --taint-keys={{ join "," .Values.taintKeys }}
            {{- range $flag, $value := dict "region" .Values.region "cluster-id" .Values.clusterID "cloud-endpoint" .Values.cloudEndpoint "watch-filter" .Values.watchFilter "dns-resolver" .Values.dnsResolver }}
            {{- if $value }}
            {{ include "externalip.arg" (printf "--%s=%s" $flag $value) }}
            {{- end }}
            {{- end }}
            {{- range $flag, $pairs := dict "default-tags" .Values.defaultTags "rate-limits" .Values.rateLimits }}
            {{- range $key, $value := $pairs }}
            {{ include "externalip.arg" (printf "--%s=\"%s\"" $flag (printf "%s=%s" $key $value | replace "\"" "\"\"")) }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- if and $gcp $secret }}
            - name: GOOGLE_APPLICATION_CREDENTIALS
              value: /var/run/secrets/gcp/credentials.json
            {{- end }}
            {{- if and $tencent .Values.tencent.international }}
            - name: TENCENTCLOUD_ROOT_DOMAIN
              value: intl.tencentcloudapi.com
            {{- end }}
            {{- if and $tencent $secret }}
            - name: TENCENTCLOUD_CREDENTIALS_DIR
              value: /var/run/secrets/tencent
            {{- else if $oidc }}
            - name: TKE_REGION
              value: {{ required "tencent.oidc needs region" .Values.region | quote }}
            - name: TKE_PROVIDER_ID
              value: {{ required "tencent.oidc.roleARN needs tencent.oidc.providerID" .Values.tencent.oidc.providerID | quote }}
            - name: TKE_ROLE_ARN
              value: {{ .Values.tencent.oidc.roleARN | quote }}
            - name: TKE_WEB_IDENTITY_TOKEN_FILE
              value: /var/run/secrets/tencent/token
            {{- end }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- if and $secret (not $mountsCredentials) }}
          envFrom:
            - secretRef:
                name: {{ quote $secret }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            - name: probes
              containerPort: {{ $probePort }}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- with .Values.containerSecurityContext }}{{ toYaml . | nindent 12 }}
            {{- else }}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            {{- end }}
          {{- if or $mountsCredentials .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if $mountsCredentials }}
            - name: credentials
              mountPath: /var/run/secrets/{{ .Values.provider }}
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- end }}
      {{- if or $mountsCredentials .Values.extraVolumes }}
      volumes:
        {{- if $mountsCredentials }}
        - name: credentials
          {{- if $secret }}
          secret:
            secretName: {{ quote $secret }}
          {{- else }}
          projected:
            sources:
              - serviceAccountToken:
                  path: token
                  audience: {{ .Values.tencent.oidc.audience | quote }}
          {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- end }}
{{- if and $gcp (hasPrefix "system-" .Values.priorityClassName) (ne .Release.Namespace "kube-system") }}
---
# GKE admits a pod of this class only in a namespace that has a quota for the class. It is not meant as a limit.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "externalip.metadata" . | nindent 2 }}
spec:
  hard:
    pods: 1M
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ .Values.priorityClassName | quote }}]
{{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "externalip.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "externalip.selectorLabels" . | nindent 6 }}
{{- end }}
{{- end }}
