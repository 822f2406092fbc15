# false installs nothing but the CRDs. A parent chart that names this value as the dependency's condition leaves those
# out too.
enabled: true
# The chart's name in labels and object names. It is part of the Deployment's selector, so set it only at installation.
nameOverride: ""
# The name of the Deployment and the objects beside it. Defaults to the release's name and the chart's name.
fullnameOverride: ""
# Labels for every object of the chart, and for the operator's pods.
commonLabels: {}
# The operator applies its own CRDs when it starts, since Helm never upgrades them. With false you apply them, and the
# operator does not start while they are outdated.
manageCRDs: true

# The cloud: aws, gcp or tencent.
provider: aws
# The cloud's region. Defaults to the SDK's own setting, else the nodes' region label.
region: ""
# This cluster's name in ownership tags. Defaults to the UID of kube-system. Set it to find addresses again from
# a rebuilt cluster. Two live clusters must never have the same id.
clusterID: ""
# Accept a change of clusterID while addresses exist. The operator then stops managing those addresses.
allowClusterIDChange: false
# A URL for every cloud call, such as a private endpoint.
cloudEndpoint: ""
# On Google Cloud: the cloud's API and the API server stay reachable from a node with no external IP, so a replica may
# change the external IP of the node that it runs on.
cloudAPIPrivate: false

# ExternalIPPools by name, each with its spec. They stay after helm uninstall. false leaves one out.
pools:
  default: {}

# Tags for every address that the operator allocates.
defaultTags: {}
# How often the cloud is listed, which finds drift.
resyncPeriod: 30s
# How long an address waits for its release where spec.releaseAfter is unset. Until then, applying its ExternalIP or
# pool again brings back the same IP. 0s releases at once.
releaseAfter: 24h
# Report, or Release to free unbound Delete addresses of this cluster that have no object.
orphanPolicy: Report
# How long an address must be without an object to count as an orphan.
orphanGrace: 10m
# Taints to lift once a node has an address. The first is added where a waiting node has none. The operator's own
# pods tolerate them all.
taintKeys:
  - externalip.dev/not-ready
  - startup-taint.cluster-autoscaler.kubernetes.io/externalip
# Handle only custom resources whose label externalip.dev/watch-filter has this value. The chart's pools get it.
watchFilter: ""
# Rates in place of the cloud's documented ones, as burst/per-second. For example: {allocate: 100/10}.
rateLimits: {}
# The host:port of a DNS server to check dnsName with. Defaults to the cluster's.
dnsResolver: ""
# iptables, nftables or ipvs. Services need it where the DaemonSet kube-system/kube-proxy does not show the mode.
kubeProxyMode: ""
# More flags and environment variables for the operator.
extraArgs: []
env: []

credentials:
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or TENCENTCLOUD_SECRET_ID and TENCENTCLOUD_SECRET_KEY.
  # On Google Cloud, a Secret with the file credentials.json.
  # Leave it empty for IRSA, EKS Pod Identity, Workload Identity, TKE OIDC or a CVM role.
  existingSecret: ""

serviceAccount:
  create: true
  # Defaults to the release's full name.
  name: ""
  # For IRSA: {eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/externalip-operator}.
  annotations: {}

gcp:
  # The project's id. Defaults to the one in the nodes' provider ids.
  project: ""
  # For Workload Identity through a Google service account: its email address. Leave it empty if you grant the role to
  # the Kubernetes service account itself.
  serviceAccount: ""

tencent:
  # Use the international site's endpoints.
  international: false
  # TKE OIDC: set both, and region.
  oidc:
    providerID: ""
    roleARN: ""
    audience: sts.cloud.tencent.com

image:
  # A released chart names the released image. From a checkout, build and push one with `make image PUSH=true`.
  repository: externalip-operator
  # Defaults to the chart's appVersion.
  tag: ""
  # With a digest, such as sha256:..., the node pulls exactly that image, whatever the tag is.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by with warm caches.
replicas: 2
podDisruptionBudget:
  enabled: true
# The request covers 1,000 nodes and the limit 5,000: see docs/design/performance.md.
resources:
  requests:
    cpu: 50m
    memory: 96Mi
  limits:
    memory: 256Mi
priorityClassName: system-cluster-critical
podAnnotations: {}
podLabels: {}
# To leave out one of these keys, as OpenShift needs for the three ids, set it to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
# More volumes for the pods, and where the operator's container mounts them.
extraVolumes: []
extraVolumeMounts: []
# Use the node's network. Each replica then needs its own node, with metrics.port and healthProbe.port free.
hostNetwork: false
# Defaults to ClusterFirst, or to ClusterFirstWithHostNet with hostNetwork. Default works before the cluster's DNS does.
dnsPolicy: ""
dnsConfig: {}
healthProbe:
  port: 8081
nodeSelector: {}
tolerations: []
# Defaults to spreading the replicas over nodes, and on Google Cloud to preferring nodes that hold no address.
affinity: {}
# Defaults to spreading them over nodes and zones where the scheduler can, so that a standby outlives a failure.
# A constraint without a labelSelector gets one for the operator's pods.
topologySpreadConstraints: []

metrics:
  # HTTPS, for clients that are bound to the ClusterRole <full name>-metrics-reader.
  port: 8443
  serviceMonitor:
    enabled: false
    labels: {}
    # Durations such as 30s. They default to Prometheus's own settings.
    interval: ""
    scrapeTimeout: ""
    # Rules for the labels of the target, and for those of each sample.
    relabelings: []
    metricRelabelings: []
  # A PrometheusRule.
  rules:
    enabled: false
    labels: {}
    # Where your team reads docs/reference/alerts.md.
    runbookURL: docs/reference/alerts.md
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

networkPolicy:
  # Admit only scrapes of the metrics port. Egress stays open, since a cloud's API has no fixed addresses.
  enabled: false
  # The peers that may scrape. Empty means any.
  metricsFrom: []

admissionPolicy:
  # ValidatingAdmissionPolicies that refuse to delete an object with spec.deletionProtection, say what any other deletion
  # does to the IP, and keep kubelets from changing a Node's labels and annotations under externalip.dev/.
  enabled: true

rbac:
  # Add the custom resources to the built-in roles view and admin, and claims to the role edit too.
  aggregate: true
