apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: edge
spec:
  claims:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: ingress}
    nodeSelector:
      matchLabels: {role: edge}
    services:
      allowedPorts:
        - {protocol: TCP, port: 80}
        - {protocol: TCP, port: 443}
        - {protocol: UDP, port: 443}
  # The IP outlives the Service. For 24 hours, only its namespace can get it, by the same name or by the IP.
  template:
    spec:
      reclaimPolicy: Retain
---
apiVersion: v1
kind: Namespace
metadata:
  name: ingress
---
apiVersion: v1
kind: Service
metadata:
  name: ingress
  namespace: ingress
  annotations:
    externalip.dev/claim-from: edge
spec:
  type: LoadBalancer
  loadBalancerClass: externalip.dev/address
  allocateLoadBalancerNodePorts: false
  # The pods see the clients' own IPs.
  externalTrafficPolicy: Local
  selector: {app: ingress}
  ports:
    - {name: http, protocol: TCP, port: 80, targetPort: 8080}
    - {name: https, protocol: TCP, port: 443, targetPort: 8443}
    - {name: http3, protocol: UDP, port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ingress
  namespace: ingress
spec:
  # Each node's new pod is ready before its old one goes, so a rollout does not move the address.
  updateStrategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: ingress}
  template:
    metadata:
      labels: {app: ingress}
    spec:
      nodeSelector: {role: edge}
      containers:
        - name: ingress
          image: registry.example.com/ingress:1
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 2
