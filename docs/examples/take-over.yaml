apiVersion: externalip.dev/v1alpha1
kind: ExternalIP
metadata:
  name: sip
spec:
  nodeName: green-a
  existing:
    address: 203.0.113.7
    takeOverFrom: blue
  reclaimPolicy: Retain
  deletionProtection: true
