apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: partner
spec:
  nodeSelector:
    matchLabels:
      node-restriction.kubernetes.io/partner: "true"
  deletionProtection: true
