apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/externalip.dev_externalipfirewalls.yaml
  - bases/externalip.dev_externalips.yaml
  - bases/externalip.dev_externalippools.yaml
  - bases/externalip.dev_externalipclaims.yaml
