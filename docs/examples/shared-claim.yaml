apiVersion: externalip.dev/v1alpha1
kind: ExternalIPClaim
metadata:
  name: front
  namespace: ingress
spec:
  poolName: edge
  failover: {probe: {}, whenDraining: true}
---
apiVersion: v1
kind: Service
metadata:
  name: front-udp
  namespace: ingress
  annotations:
    externalip.dev/claim: front
spec:
  type: LoadBalancer
  loadBalancerClass: externalip.dev/address
  selector: {app: ingress}
  ports:
    - {protocol: UDP, port: 443, targetPort: 8443}
