# Generated from the chart by `make generate`. Change it with a kustomize patch.
---
apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata:
  name: "default"
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
  # Deleting a pool takes its addresses off their nodes, so no tool may do that in passing.
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,SkipDryRunOnMissingResource=true
spec:
  {}
