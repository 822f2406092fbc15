# The operator and the pool named default. Apply ../crd first, since the pool needs its CRD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../operator
  - generated.yaml
