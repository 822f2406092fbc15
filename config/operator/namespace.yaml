apiVersion: v1
kind: Namespace
metadata:
  name: externalip-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
