# A stand-in for external-dns's CRD. The fields that the operator writes have the types and limits of that project's
# config/crd/standard/dnsendpoints.externaldns.k8s.io.yaml at commit 020d3840af93, and any other field is dropped.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsendpoints.externaldns.k8s.io
  annotations: {api-approved.kubernetes.io: unapproved}
spec:
  group: externaldns.k8s.io
  scope: Namespaced
  names: {kind: DNSEndpoint, plural: dnsendpoints}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                endpoints:
                  type: array
                  maxItems: 1000
                  items:
                    type: object
                    required: [dnsName, recordType]
                    properties:
                      dnsName: {type: string, minLength: 1, maxLength: 254}
                      recordType: {type: string, enum: [A]}
                      recordTTL: {type: integer, format: int64, minimum: 0, maximum: 2147483647}
                      targets: {type: array, maxItems: 1000, items: {type: string, minLength: 1}}
