apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: games
spec:
  nodeSelector:
    matchLabels: {karpenter.sh/nodepool: games}
  taint:
    waitForNodeAddress: true
---
apiVersion: externalip.dev/v1alpha1
kind: ExternalIPFirewall
metadata:
  name: games
spec:
  externalIPSelector:
    matchLabels: {externalip.dev/pool: games}
  ingress:
    - {protocol: UDP, port: 7000, endPort: 8000, sourceRanges: [0.0.0.0/0]}
