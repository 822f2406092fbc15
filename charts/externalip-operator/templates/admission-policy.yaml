{{- if include "externalip.enabled" . }}
{{- /* The value is missing after helm upgrade --reuse-values from a release that had none. */ -}}
{{- if ne (toString (.Values.admissionPolicy).enabled) "false" }}
{{- $name := printf "%s-deletion-protection" (include "externalip.fullname" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "externalip.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  # It ignores the watch filter: an object that no installation handles has no finalizer to fall back on.
  matchConstraints:
    resourceRules:
      - apiGroups: [externalip.dev]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [externalips, externalippools]
  variables:
    - name: name
      expression: oldObject.metadata.name
    # A member has its pool's label, and the name <pool>-<n>.
    - name: pool
      expression: oldObject.metadata.?labels[?'externalip.dev/pool'].orValue('')
    - name: isMember
      expression: >-
        request.resource.resource == 'externalips' && variables.name.startsWith(variables.pool + '-') &&
        variables.name.substring(size(variables.pool) + 1).matches('^[0-9]+$')
    - name: target
      expression: >-
        variables.isMember ? 'externalippools ' + variables.pool : request.resource.resource + ' ' + variables.name
  validations:
    - expression: "!oldObject.?spec.deletionProtection.orValue(false)"
      reason: Forbidden
      message: spec.deletionProtection is set; unset it first
      messageExpression: >-
        variables.name + ' has spec.deletionProtection' +
        (variables.isMember ? ' from pool ' + variables.pool + ', which changes it only while it is not paused' : '') +
        '; to lift it, run: kubectl patch ' + variables.target +
        ' --type=merge -p \'{"spec":{"deletionProtection":false}}\''
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "externalip.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
