{{- /* The start of a policy, after its binding. It takes the root, the end of the name, and Deny or Warn. */}}
{{- define "externalip.admissionPolicy" }}
{{- $root := index . 0 }}
{{- $name := printf "%s-%s" (include "externalip.fullname" $root) (index . 1) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "externalip.labels" $root | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [{{ index . 2 }}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "externalip.labels" $root | nindent 4 }}
{{- end }}

{{- define "externalip.memberVariables" -}}
- name: name
  expression: oldObject.metadata.name
# A member has its pool's label, and the name <pool>-<n>.
- name: pool
  expression: oldObject.metadata.?labels[?'externalip.dev/pool'].orValue('')
- name: isMember
  expression: >-
    request.resource.resource == 'externalips' && variables.name.startsWith(variables.pool + '-') &&
    variables.name.substring(size(variables.pool) + 1).matches('^[0-9]+$')
{{- end }}

{{- if and (include "externalip.enabled" .) (ne (toString (.Values.admissionPolicy).enabled) "false") }}
{{- include "externalip.admissionPolicy" (list . "deletion-protection" "Deny") }}
spec:
  failurePolicy: Fail
  # It ignores the watch filter: an object that no installation handles has no finalizer to fall back on.
  matchConstraints:
    resourceRules:
      - apiGroups: [externalip.dev]
        apiVersions: ["*"]
        operations: [DELETE, UPDATE]
        resources: [externalips, externalippools]
  matchConditions:
    - name: protected
      expression: oldObject.?spec.deletionProtection.orValue(false) == true
  variables:
    {{- include "externalip.memberVariables" . | nindent 4 }}
    - name: target
      expression: >-
        variables.isMember ? 'externalippools ' + variables.pool : request.resource.resource + ' ' + variables.name
  validations:
    - expression: request.operation != 'DELETE'
      reason: Forbidden
      message: spec.deletionProtection is set; unset it first
      messageExpression: >-
        variables.name + ' has spec.deletionProtection' +
        (variables.isMember ? ' from pool ' + variables.pool + ', which changes it only while it is not paused' : '') +
        '; to lift it, run: kubectl patch ' + variables.target +
        ' --type=merge -p \'{"spec":{"deletionProtection":false}}\''
    # The CRD has this rule too, but it sees no labels, and so lets pass every name that could be a member's.
    - expression: >-
        request.operation != 'UPDATE' || request.resource.resource != 'externalips' || variables.isMember ||
        ['nodeName', 'nodeSelector', 'followPod'].exists(field, field in object.spec) ||
        !['nodeName', 'nodeSelector', 'followPod'].exists(field, field in oldObject.spec)
      reason: Forbidden
      message: >-
        this edit would take a protected address off its node; keep one of nodeName, nodeSelector and followPod, or
        first unset spec.deletionProtection in an edit of its own

{{- $releaseAfter := include "externalip.flagValue" (list "--release-after" (.Values.extraArgs | default list)) | default .Values.releaseAfter | default "24h" }}
{{- include "externalip.admissionPolicy" (list . "deletion-notice" "Warn") }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    {{- with .Values.watchFilter }}
    objectSelector:
      matchLabels:
        externalip.dev/watch-filter: {{ quote . }}
    {{- end }}
    resourceRules:
      - apiGroups: [externalip.dev]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [externalips, externalippools]
  matchConditions:
    - name: not-the-operator
      expression: >-
        request.userInfo.username !=
        'system:serviceaccount:{{ .Release.Namespace }}:' + {{ include "externalip.serviceAccount" . }}
    - name: not-refused
      expression: "!oldObject.?spec.deletionProtection.orValue(false)"
    - name: has-addresses
      expression: >-
        (oldObject.?status.addressID.hasValue() || oldObject.?status.total.orValue(0) > 0) &&
        !oldObject.?spec.existing.observeOnly.orValue(false)
  variables:
    {{- include "externalip.memberVariables" . | nindent 4 }}
    - name: isPool
      expression: request.resource.resource == 'externalippools'
    - name: address
      expression: "(variables.isPool ? oldObject.?spec.template.spec : oldObject.?spec).orValue({})"
    - name: retained
      expression: variables.address.?reclaimPolicy.orValue(oldObject.?status.reclaimPolicy.orValue('')) == 'Retain'
    - name: delay
      expression: variables.address.?releaseAfter.orValue({{ squote $releaseAfter }})
    - name: subject
      expression: >-
        variables.isPool ? 'each IP that pool ' + variables.name + ' has allocated' :
        oldObject.?status.publicIPAddress.orValue('the IP') + ' of ' + variables.name
    - name: undo
      expression: >-
        variables.isMember ? 'pool ' + variables.pool + ' takes it back if it needs it' :
        'to get it back, apply ' + variables.name + ' again'
  validations:
    - expression: "false"
      message: the IP is released once releaseAfter has passed, unless its reclaim policy is Retain
      messageExpression: >-
        variables.subject + (
        variables.retained ? ' stays in your account, where it is billed; ' + variables.undo :
        duration(variables.delay) == duration('0s') ? ' is released at once and for good, because releaseAfter is 0s' :
        ' is kept for ' + variables.delay + ' from now and then released; until then, ' + variables.undo)

{{- include "externalip.admissionPolicy" (list . "node-keys" "Deny") }}
spec:
  failurePolicy: Fail
  # Registering is a CREATE, so an autoscaler's nodes can still come with a pool's label.
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status]
  matchConditions:
    - name: kubelet
      expression: "'system:nodes' in request.userInfo.groups"
  validations:
    {{- range list "labels" "annotations" }}
    - expression: >-
        [[object, oldObject], [oldObject, object]].all(pair, pair[0].metadata.?{{ . }}.orValue({}).all(key,
        !key.startsWith('externalip.dev/') || pair[0].metadata.?{{ . }}[?key] == pair[1].metadata.?{{ . }}[?key]))
      reason: Forbidden
      message: a kubelet may not add, change or remove {{ . }} under externalip.dev/ once its Node exists
    {{- end }}
{{- end }}
