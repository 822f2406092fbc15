apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: voip
spec:
  claims:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: voip}
    nodeSelector:
      matchLabels: {role: edge}
    bindTo: Pod
    inboundOnly: true
