apiVersion: externalip.dev/v1alpha1
kind: ExternalIPFirewall
metadata:
  name: rtp
spec:
  externalIPSelector:
    matchLabels: {externalip.dev/pool: default}
  ingress:
    - protocol: UDP
      port: 10000
      endPort: 20000
      sourceRanges: [0.0.0.0/0]
      description: media
