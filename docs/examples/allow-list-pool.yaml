apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: media
spec:
  nodeSelector:
    matchLabels:
      karpenter.sh/nodepool: media
  existing:
    tags:
      use: partner-allow-list
  template:
    spec:
      reclaimPolicy: Retain
  handover:
    policy: WhenDraining
  deletionProtection: true
