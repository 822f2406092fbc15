---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    externalip.dev/version: 0.3.0
  name: externalipclaims.externalip.dev
spec:
  group: externalip.dev
  names:
    kind: ExternalIPClaim
    listKind: ExternalIPClaimList
    plural: externalipclaims
    shortNames:
    - extipclaim
    singular: externalipclaim
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.publicIPAddress
      name: IP
      type: string
    - jsonPath: .spec.poolName
      name: Pool
      type: string
    - jsonPath: .status.podName
      name: Pod
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.externalIPName
      name: ExternalIP
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ExternalIPClaim asks a pool for one address, for the pods of
          the claim's namespace.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ExternalIPClaimSpec says which pool the address comes from,
              and which pod it follows.
            properties:
              address:
                description: |-
                  The IP that the claim wants. It gets that IP or none. The pool must have it free, keep it for a deleted claim of
                  this namespace, or select it in spec.existing. Immutable.
                maxLength: 15
                type: string
                x-kubernetes-validations:
                - message: must be an IPv4 address such as 203.0.113.7
                  rule: self.matches('^((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])$')
              endpointNodes:
                description: The operator sets this on a claim that it has made for
                  a Service. It has no effect on any other claim.
                properties:
                  notReady:
                    description: The other nodes that have an endpoint which is not
                      terminating, and so may become ready.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  pod:
                    description: 'In place of those, under bindTo: Pod, the endpoint
                      to whose own IP the address goes. Without one it goes nowhere.'
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be a pod's name, in lower case and without spaces
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  ready:
                    description: The nodes that have a ready endpoint.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              failover:
                description: |-
                  Moves the address to a standby as soon as its node stops answering a probe, or is draining. A probe may only
                  name a TCP port that the claim's pod declares as a hostPort, or as a containerPort together with hostNetwork.
                  The claim of a Service can only probe the kubelet's port, which is the default.
                properties:
                  probe:
                    description: |-
                      Moves the address when its node stops answering this probe and a standby answers it. Write {} to use the
                      defaults.
                    properties:
                      failureThreshold:
                        description: How many probes in a row the node must fail before
                          the address moves. Defaults to 3.
                        format: int32
                        maximum: 1000
                        minimum: 1
                        type: integer
                      period:
                        description: How often the operator connects. Defaults to
                          1s, and must be at least 250ms.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be at least 250ms
                          rule: duration(self) >= duration("250ms")
                        - message: must be a duration in ms, s, m or h, such as 30s
                            or 24h (there is no d)
                          rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                      tcpSocket:
                        description: The port that the operator connects to. Defaults
                          to the kubelet's port.
                        properties:
                          port:
                            description: The port on the node's InternalIP.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                        required:
                        - port
                        type: object
                    type: object
                  whenDraining:
                    description: |-
                      If true, the address leaves a node that is cordoned, is being deleted, or has an autoscaler's taint for
                      removal, as soon as there is a standby.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: probe.period must be at most 99999h
                  rule: '!has(self.probe) || !has(self.probe.period) || duration(self.probe.period)
                    <= duration("99999h")'
              failoverAfter:
                description: |-
                  How long the address stays with a pod or node that is not Ready, before it moves to another pod. Defaults
                  to 30s.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be 0s, or between 1ms and 99999h
                  rule: duration(self) == duration("0s") || duration(self) >= duration("1ms")
                    && duration(self) <= duration("99999h")
                - message: must be a duration in ms, s, m or h, such as 30s or 24h
                    (there is no d)
                  rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
              podName:
                description: |-
                  The only pod that the address follows. By default it follows a pod that has the label
                  externalip.dev/use=<this claim's name>.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be a pod's name, in lower case and without spaces
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              poolName:
                description: The ExternalIPPool that gives the address. Immutable.
                maxLength: 56
                type: string
                x-kubernetes-validations:
                - message: must be a pool's name, in lower case and without spaces
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                - message: is immutable; make another claim to use another pool
                  rule: self == oldSelf
            required:
            - poolName
            type: object
            x-kubernetes-validations:
            - message: address is immutable; make another claim for another IP
              rule: 'has(self.address) ? has(oldSelf.address) && self.address == oldSelf.address
                : !has(oldSelf.address)'
          status:
            default:
              observedGeneration: -1
            description: ExternalIPClaimStatus shows a claim's address to those who
              can only read its namespace.
            properties:
              blocked:
                description: Whether the pool gives the claim no address at present.
                  The Ready condition says why.
                type: boolean
              conditions:
                description: |-
                  Ready is true while the address is on the node where it belongs, and that node takes traffic. With spec.failover,
                  FailoverReady is true while that node answers the probe and there is a standby.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              directions:
                description: If the pool binds to pods' own IPs, which of the pod's
                  connections use the address.
                enum:
                - Inbound
                - InboundAndOutbound
                type: string
              dnsName:
                description: The DNS name of the address. It has one if the pool sets
                  dns.memberDomain.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be a DNS name such as sip.example.com, in lower case,
                    without spaces or a final dot
                  rule: self.matches('^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?[.])+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
              externalIPName:
                description: The member of the pool that serves the claim.
                type: string
              history:
                description: The last bindings of the address since the claim was
                  made, oldest first.
                items:
                  description: HistoryEntry is one period that an address spent on
                    an instance.
                  properties:
                    cause:
                      description: Why the address came there.
                      type: string
                    endCause:
                      description: Why it left. The operator saves this before it
                        asks the cloud, so it can be set while until is not.
                      type: string
                    from:
                      description: When the operator bound the address there, or first
                        saw it there. It is unset if that is not known.
                      format: date-time
                      type: string
                    instanceID:
                      description: The instance.
                      type: string
                    ip:
                      description: The address. It differs between entries only if
                        the object has been given another.
                      type: string
                    nodeName:
                      description: The node. It is empty if the instance had none
                        in this cluster.
                      type: string
                    until:
                      description: When the operator took the address off, or first
                        saw it gone. It is unset while the address is there.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - instanceID
                  - ip
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              nodeName:
                description: The node that the address is on.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              podName:
                description: The pod that the address has followed to that node.
                type: string
              publicIPAddress:
                description: The address. It is known before any pod runs.
                type: string
              remedy:
                description: What you can do about the Ready condition. It is the
                  last part of that condition's message.
                type: string
              services:
                description: The Services that use a claim which you wrote. A claim
                  that the operator made has them as its owners instead.
                properties:
                  endpointNodes:
                    description: 'The nodes that have an endpoint of each of those
                      with externalTrafficPolicy: Local.'
                    properties:
                      notReady:
                        description: The other nodes that have an endpoint which is
                          not terminating, and so may become ready.
                        items:
                          maxLength: 253
                          type: string
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: atomic
                      pod:
                        description: 'In place of those, under bindTo: Pod, the endpoint
                          to whose own IP the address goes. Without one it goes nowhere.'
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be a pod's name, in lower case and without
                            spaces
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      ready:
                        description: The nodes that have a ready endpoint.
                        items:
                          maxLength: 253
                          type: string
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  names:
                    description: Their names, oldest first.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - names
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name takes at most 63 characters, since pods use it as
            a label value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
