apiVersion: v2
name: externalip-operator
description: Gives Kubernetes nodes AWS Elastic IPs, Google Cloud static addresses and Tencent Cloud anycast addresses
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
