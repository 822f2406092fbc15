apiVersion: externalip.dev/v1alpha1
kind: ExternalIP
metadata:
  name: edge
spec:
  nodeSelector:
    matchLabels:
      role: edge
  failover:
    probe: {}
    whenDraining: true
  reclaimPolicy: Retain
  deletionProtection: true
