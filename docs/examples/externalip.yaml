apiVersion: externalip.dev/v1alpha1
kind: ExternalIP
metadata:
  name: sip
spec:
  nodeName: node-a
