apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: media
spec:
  dnsName: media.example.com
  dns:
    readyOnly: true
    memberDomain: nodes.example.com
    ttl: 30s
    labels: {dns: public}
