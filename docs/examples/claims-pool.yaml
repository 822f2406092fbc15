apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: media
spec:
  claims:
    namespaceSelector:
      matchLabels: {team: voice}
    nodeSelector:
      matchLabels: {role: edge}
    maxPerNamespace: 5
  deletionProtection: true
