apiVersion: externalip.dev/v1alpha1
kind: ExternalIP
metadata:
  name: edge
spec:
  nodeSelector:
    matchLabels:
      role: edge
  failoverAfter: 30s
  reclaimPolicy: Retain
  deletionProtection: true
