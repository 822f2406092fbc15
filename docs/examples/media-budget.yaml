apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: media
  namespace: default
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: media}
