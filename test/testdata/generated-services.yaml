# The Services that three projects make, before the settings in docs/guides/ingress.md. Each has the shape that the named
# file of that project gives it, for listeners on the ports 80 and 443.

# envoyproxy/gateway, internal/infrastructure/kubernetes/proxy/resource_provider.go
apiVersion: v1
kind: Service
metadata:
  name: envoy-ingress-public-5391c79d
  namespace: ingress
  labels: {app.kubernetes.io/managed-by: envoy-gateway, gateway.envoyproxy.io/owning-gateway-name: public}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  sessionAffinity: None
  selector: {app.kubernetes.io/name: envoy, gateway.envoyproxy.io/owning-gateway-name: public}
  ports:
    - {name: http-80, protocol: TCP, port: 80, targetPort: 10080}
    - {name: https-443, protocol: TCP, port: 443, targetPort: 10443}
---
# istio/istio, manifests/charts/istio-control/istio-discovery/files/kube-gateway.yaml
apiVersion: v1
kind: Service
metadata:
  name: public-istio
  namespace: ingress
  labels: {gateway.networking.k8s.io/gateway-name: public}
  ownerReferences:
    - {apiVersion: gateway.networking.k8s.io/v1beta1, kind: Gateway, name: public, uid: gateway}
spec:
  type: LoadBalancer
  selector: {gateway.networking.k8s.io/gateway-name: public}
  ports:
    - {name: status-port, protocol: TCP, port: 15021, appProtocol: tcp}
    - {name: http, protocol: TCP, port: 80, appProtocol: http}
    - {name: https, protocol: TCP, port: 443, appProtocol: https}
---
# traefik/traefik-helm-chart, traefik/templates/_service.tpl
apiVersion: v1
kind: Service
metadata:
  name: traefik
  namespace: ingress
  labels: {app.kubernetes.io/name: traefik, app.kubernetes.io/managed-by: Helm}
spec:
  type: LoadBalancer
  selector: {app.kubernetes.io/name: traefik}
  ports:
    - {name: web, protocol: TCP, port: 80, targetPort: web}
    - {name: websecure, protocol: TCP, port: 443, targetPort: websecure}
