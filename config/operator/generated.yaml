# Generated from the chart by `make generate`. Change it with a kustomize patch.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: externalip-operator
  namespace: "externalip-system"
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "externalip-operator"
      app.kubernetes.io/instance: "externalip-operator"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "externalip-operator"
  namespace: "externalip-system"
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: externalip-operator
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
rules:
  - apiGroups: [externalip.dev]
    resources: [externalips]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [externalip.dev]
    resources: [externalippools]
    verbs: [get, list, watch, patch]
  - apiGroups: [externalip.dev]
    resources: [externalipclaims]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [externalip.dev]
    resources: [externalips/status, externalippools/status, externalipclaims/status]
    verbs: [update]
  - apiGroups: [externalip.dev]
    resources: [externalipfirewalls]
    verbs: [get, list, watch, patch]
  - apiGroups: [externalip.dev]
    resources: [externalipfirewalls/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Pools select namespaces by their labels, and the UID of kube-system is the default cluster id.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Server-side apply names the object that it creates, so even that right is limited to these four.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - externalips.externalip.dev
      - externalippools.externalip.dev
      - externalipclaims.externalip.dev
      - externalipfirewalls.externalip.dev
    verbs: [get, create, patch]
  # These are for Services, and are used only while a pool allows them.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services/status]
    verbs: [patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [externalip.dev]
    resources: [externalipclaims]
    verbs: [patch, delete]
  # These two show whether kube-proxy runs in IPVS mode, under which Services are refused.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [kube-proxy]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-proxy, kube-proxy-config]
    verbs: [get]
  # This shows whether pods' own connections use an address that is bound to their IP.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [aws-node]
    verbs: [get]
  # These two check who reads the metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: externalip-operator-metrics-reader
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: externalip-operator-admin
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [externalip.dev]
    resources: [externalips, externalippools, externalipfirewalls]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: externalip-operator-view
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [externalip.dev]
    resources: [externalips, externalippools, externalipfirewalls]
    verbs: [get, list, watch]
---
# A claim reaches nothing that its pool does not allow, so whoever may edit a namespace may make one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: externalip-operator-claims-edit
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [externalip.dev]
    resources: [externalipclaims]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# A claim reaches nothing that its pool does not allow, so whoever may edit a namespace may make one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: externalip-operator-claims-view
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [externalip.dev]
    resources: [externalipclaims]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: externalip-operator
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: externalip-operator
subjects:
  - kind: ServiceAccount
    name: "externalip-operator"
    namespace: "externalip-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: externalip-operator
  namespace: "externalip-system"
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [externalip-operator]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      - externalip-report
      - externalip-installation
    verbs: [get, update]
  - apiGroups: [externaldns.k8s.io]
    resources: [dnsendpoints]
    verbs: [get, create, update, delete]
  # Companion Services and their endpoints.
  - apiGroups: [""]
    resources: [services]
    verbs: [create, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: externalip-operator
  namespace: "externalip-system"
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: externalip-operator
subjects:
  - kind: ServiceAccount
    name: "externalip-operator"
    namespace: "externalip-system"
---
apiVersion: v1
kind: Service
metadata:
  name: externalip-operator
  namespace: "externalip-system"
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
spec:
  selector:
    app.kubernetes.io/name: "externalip-operator"
    app.kubernetes.io/instance: "externalip-operator"
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: externalip-operator
  namespace: "externalip-system"
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: "externalip-operator"
      app.kubernetes.io/instance: "externalip-operator"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: externalip-operator
        app.kubernetes.io/name: externalip-operator
    spec:
      serviceAccountName: "externalip-operator"
      priorityClassName: "system-cluster-critical"
      tolerations:
        - key: "externalip.dev/not-ready"
          operator: Exists
        - key: "startup-taint.cluster-autoscaler.kubernetes.io/externalip"
          operator: Exists
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: "externalip-operator"
                    app.kubernetes.io/instance: "externalip-operator"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "externalip-operator"
              app.kubernetes.io/instance: "externalip-operator"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "externalip-operator"
              app.kubernetes.io/instance: "externalip-operator"
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "externalip-operator:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - --provider=aws
            - --leader-elect
            - --namespace=externalip-system
            - --metrics-bind-address=:8443
            - --health-probe-bind-address=:8081
            - --resync-period=30s
            - --release-after=24h
            - --orphan-policy=Report
            - --orphan-grace=10m
            - --taint-keys=externalip.dev/not-ready,startup-taint.cluster-autoscaler.kubernetes.io/externalip
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 8443
            - name: probes
              containerPort: 8081
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 96Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: externalip-operator-deletion-protection
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: externalip-operator-deletion-notice
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [externalip.dev]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [externalips, externalippools]
  matchConditions:
    - name: not-the-operator
      expression: >-
        request.userInfo.username !=
        'system:serviceaccount:externalip-system:' + "externalip-operator"
    - name: not-refused
      expression: "!oldObject.?spec.deletionProtection.orValue(false)"
    - name: has-addresses
      expression: >-
        (oldObject.?status.addressID.hasValue() || oldObject.?status.total.orValue(0) > 0) &&
        !oldObject.?spec.existing.observeOnly.orValue(false)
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
    - name: isPool
      expression: request.resource.resource == 'externalippools'
    - name: address
      expression: "(variables.isPool ? oldObject.?spec.template.spec : oldObject.?spec).orValue({})"
    - name: retained
      expression: variables.address.?reclaimPolicy.orValue(oldObject.?status.reclaimPolicy.orValue('')) == 'Retain'
    - name: delay
      expression: variables.address.?releaseAfter.orValue('24h')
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: externalip-operator-node-keys
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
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
    - expression: >-
        [[object, oldObject], [oldObject, object]].all(pair, pair[0].metadata.?labels.orValue({}).all(key,
        !key.startsWith('externalip.dev/') || pair[0].metadata.?labels[?key] == pair[1].metadata.?labels[?key]))
      reason: Forbidden
      message: a kubelet may not add, change or remove labels under externalip.dev/ once its Node exists
    - expression: >-
        [[object, oldObject], [oldObject, object]].all(pair, pair[0].metadata.?annotations.orValue({}).all(key,
        !key.startsWith('externalip.dev/') || pair[0].metadata.?annotations[?key] == pair[1].metadata.?annotations[?key]))
      reason: Forbidden
      message: a kubelet may not add, change or remove annotations under externalip.dev/ once its Node exists
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: externalip-operator-deletion-protection
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
spec:
  policyName: externalip-operator-deletion-protection
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: externalip-operator-deletion-notice
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
spec:
  policyName: externalip-operator-deletion-notice
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: externalip-operator-node-keys
  labels:
    app.kubernetes.io/instance: externalip-operator
    app.kubernetes.io/name: externalip-operator
spec:
  policyName: externalip-operator-node-keys
  validationActions: [Deny]
