---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    externalip.dev/version: 0.3.0
  name: externalips.externalip.dev
spec:
  group: externalip.dev
  names:
    kind: ExternalIP
    listKind: ExternalIPList
    plural: externalips
    shortNames:
    - extip
    singular: externalip
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.publicIPAddress
      name: IP
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.state
      name: State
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
    - jsonPath: .status.addressID
      name: ID
      priority: 1
      type: string
    - jsonPath: .status.reclaimPolicy
      name: Reclaim
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ExternalIP is one public address and where it belongs.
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
            default: {}
            description: |-
              ExternalIPSpec says which address you want, and where. Without nodeName, nodeSelector or followPod, the address is
              allocated and stays unbound.
            properties:
              aws:
                description: Options for --provider=aws.
                properties:
                  address:
                    description: |-
                      Allocate exactly this IP and never another: one of a BYOIP or IPAM pool, or a released one that AWS can still
                      recover. It is not allowed in a pool's template or beside existing. Immutable.
                    maxLength: 15
                    type: string
                    x-kubernetes-validations:
                    - message: must be an IPv4 address such as 203.0.113.7, without
                        spaces
                      rule: self.matches('^((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])$')
                  deviceIndex:
                    description: The network interface to bind to. Defaults to 0.
                      A change applies to the next binding.
                    format: int32
                    maximum: 63
                    minimum: 0
                    type: integer
                  ipamPoolID:
                    description: Allocate from this IPAM pool. Immutable.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a cloud id in lower case and without spaces
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  networkBorderGroup:
                    description: Allocate in this border group, for a Local Zone.
                      Defaults to the region. Immutable.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a cloud id in lower case and without spaces
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  publicIPv4Pool:
                    description: Allocate from this pool of your own addresses (BYOIP).
                      Immutable.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a cloud id in lower case and without spaces
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                type: object
                x-kubernetes-validations:
                - message: publicIPv4Pool and ipamPoolID exclude each other
                  rule: '!(has(self.publicIPv4Pool) && has(self.ipamPoolID))'
              claimRef:
                description: The claim that this member of a pool serves, or served
                  last. The pool sets it.
                properties:
                  endpointNodes:
                    description: Narrows the nodes that a floating address may go
                      to. It is copied from the claim of a Service.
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
                  name:
                    description: The claim's name.
                    maxLength: 63
                    type: string
                  namespace:
                    description: The claim's namespace.
                    maxLength: 63
                    type: string
                  nodeSelector:
                    description: The nodes that the address may go to, copied from
                      the pool's claims.nodeSelector.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values, and Exists and DoesNotExist
                              take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: every key must be a label key, such as role or
                            example.com/role, without spaces
                          rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                    x-kubernetes-map-type: atomic
                  singleUse:
                    description: Whether the claim's name will never come again, so
                      that the address is not kept once the claim is deleted.
                    type: boolean
                  uid:
                    description: |-
                      The claim's UID. It is unset once the claim is deleted, and the address is then kept for a claim of the same
                      name.
                    type: string
                required:
                - name
                - namespace
                type: object
              deletionProtection:
                description: |-
                  Refuse deletion. If the object is deleted anyway, it stays and is served until this is unset. A pool sets
                  and clears this on its members.
                type: boolean
              dns:
                description: How dnsName is published.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the DNSEndpoint, which external-dns's
                      --label-filter can select.
                    maxProperties: 64
                    type: object
                  ttl:
                    description: How long resolvers may keep the record, in whole
                      seconds. Defaults to 60s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration("1s")
                    - message: must be a duration in ms, s, m or h, such as 30s or
                        24h (there is no d)
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                type: object
              dnsName:
                description: A DNS name for the address. The operator publishes it
                  through external-dns, and checks that it resolves.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be a DNS name such as sip.example.com, in lower case,
                    without spaces or a final dot
                  rule: self.matches('^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?[.])+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
              existing:
                description: Adopt an address instead of allocating one.
                properties:
                  address:
                    description: The IP, the cloud's id, or on Google Cloud the name.
                      Immutable.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: is immutable
                      rule: self == oldSelf
                    - message: must be an IPv4 address or a cloud id or name such
                        as eipalloc-0abc, in lower case and without spaces
                      rule: self.matches('^((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])$')
                        || self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
                  observeOnly:
                    description: 'The address is managed elsewhere: report where it
                      is and never write to the cloud.'
                    type: boolean
                  takeOverFrom:
                    description: |-
                      The id of the cluster that the address may be taken from, even while it is in use there. The operator takes the
                      address only once. To take it again, remove this field and then set it again.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a cluster id: letters, digits and -_.:/@,
                        without spaces'
                      rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_.:/@]*$')
                required:
                - address
                type: object
                x-kubernetes-validations:
                - message: observeOnly and takeOverFrom exclude each other
                  rule: '!(self.?observeOnly.orValue(false) && has(self.takeOverFrom))'
              failover:
                description: |-
                  Moves the address to a standby as soon as its node stops answering a probe, or is draining. It needs
                  nodeSelector or followPod.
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
              failoverAfter:
                description: |-
                  With nodeSelector or followPod: how long the address stays with a node or pod that is not Ready, before it
                  moves to another. Defaults to 30s.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration in ms, s, m or h, such as 30s or 24h
                    (there is no d)
                  rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
              followPod:
                description: |-
                  Follow a pod: the one that followPod.name names, or else one that is labelled
                  externalip.dev/use=<this object's name>.
                properties:
                  bindTo:
                    description: |-
                      Node, the default, makes the address the public IP of the pod's node. Pod binds it to the pod's own IP, so that
                      many addresses share a node. That needs AWS with the VPC CNI, and the pod is then reachable on every port that
                      its interface's security groups allow. A change counts from the next binding.
                    enum:
                    - Node
                    - Pod
                    type: string
                  inboundOnly:
                    description: |-
                      With bindTo: Pod, accept that connections which the pod opens come from its node's IP and not from this address.
                      That is so unless the VPC CNI has AWS_VPC_K8S_CNI_EXTERNALSNAT=true, or the pod has a security group of its own
                      in strict mode.
                    type: boolean
                  name:
                    description: The address follows only the pod of this name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be a pod's name, in lower case and without spaces
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  namespace:
                    description: The address follows only pods in this namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: must be a namespace's name, in lower case and without
                        spaces
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                required:
                - namespace
                type: object
              gcp:
                description: Options for --provider=gcp.
                properties:
                  ipCollection:
                    description: |-
                      Allocate from this public delegated prefix (BYOIP): its name, or projects/P/regions/R/publicDelegatedPrefixes/N.
                      Immutable.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be a prefix's name, or projects/P/regions/R/publicDelegatedPrefixes/NAME
                      rule: self.matches('^(projects/[-a-z0-9.:]+/regions/[-a-z0-9]+/publicDelegatedPrefixes/)?[a-z][-a-z0-9]*$')
                  networkInterface:
                    description: The network interface to bind to. Defaults to nic0.
                      A change counts from the next binding.
                    maxLength: 5
                    type: string
                    x-kubernetes-validations:
                    - message: must be an interface's name, such as nic0
                      rule: self.matches('^nic[1-9]?[0-9]$')
                  networkTier:
                    description: The tier of a newly allocated address. Defaults to
                      the cloud's choice. Immutable.
                    enum:
                    - PREMIUM
                    - STANDARD
                    type: string
                type: object
              nodeName:
                description: The node to bind to.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be a node's name, in lower case and without spaces
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              nodeSelector:
                description: Keep the address on any one of the nodes that match,
                  and move it to another if that node fails.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label key, such as role or example.com/role,
                        without spaces
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: must not be empty
                  rule: size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([]))
                    > 0
              paused:
                description: While this is true, the operator changes nothing for
                  this object, and its deletion waits.
                type: boolean
              reclaimPolicy:
                description: |-
                  What happens to the address when the ExternalIP is deleted. Delete releases it, and Retain keeps it. By default
                  the policy in the address's tags applies. Without that tag, an adopted address is kept and an allocated one is
                  released.
                enum:
                - Retain
                - Delete
                type: string
              releaseAfter:
                description: |-
                  How long an address waits, unbound and still billed, before the policy Delete releases it. Applying the
                  object again meanwhile brings back the same IP. 0s releases at once. Defaults to the operator's --release-after.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration in ms, s, m or h, such as 30s or 24h
                    (there is no d)
                  rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
              tags:
                additionalProperties:
                  type: string
                description: Cloud tags to keep on the address. Tags that others wrote
                  are left alone.
                maxProperties: 40
                type: object
                x-kubernetes-validations:
                - message: 'keys that start with externalip.dev/, aws: or qcs: are
                    reserved'
                  rule: self.all(k, !k.startsWith('externalip.dev/') && !k.startsWith('aws:')
                    && !k.startsWith('AWS:') && !k.startsWith('qcs:'))
                - message: a key takes 1 to 127 characters and a value at most 255
                  rule: self.all(k, size(k) >= 1 && size(k) <= 127 && size(self[k])
                    <= 255)
              tencent:
                description: Options for --provider=tencent.
                properties:
                  addressType:
                    description: Defaults to AnycastEIP. Immutable.
                    enum:
                    - AnycastEIP
                    - EIP
                    - HighQualityEIP
                    type: string
                  anycastZone:
                    description: Defaults to the cloud's choice, ANYCAST_ZONE_OVERSEAS.
                      Immutable.
                    enum:
                    - ANYCAST_ZONE_OVERSEAS
                    - ANYCAST_ZONE_GLOBAL
                    type: string
                  bandwidthMbps:
                    description: The outbound limit. If unset, a new address gets
                      initialBandwidthMbps and an existing one keeps its own.
                    format: int32
                    maximum: 2000
                    minimum: 1
                    type: integer
                  bandwidthPackageID:
                    description: The bandwidth package to join. Immutable.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a cloud id in lower case and without spaces
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  chargeType:
                    description: Defaults to the cloud's choice. Immutable.
                    enum:
                    - TRAFFIC_POSTPAID_BY_HOUR
                    - BANDWIDTH_POSTPAID_BY_HOUR
                    - BANDWIDTH_PACKAGE
                    type: string
                  initialBandwidthMbps:
                    description: |-
                      The outbound limit of a newly allocated address, if bandwidthMbps is unset. It never changes an existing
                      address. Defaults to 100.
                    format: int32
                    maximum: 2000
                    minimum: 1
                    type: integer
                  replacePublicIP:
                    description: Bind even to a node that has an ordinary public IP,
                      which is then lost for good.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: anycastZone needs addressType AnycastEIP
                  rule: '!has(self.anycastZone) || self.?addressType.orValue(''AnycastEIP'')
                    == ''AnycastEIP'''
                - message: bandwidthPackageID needs chargeType BANDWIDTH_PACKAGE
                  rule: '!has(self.bandwidthPackageID) || has(self.chargeType) &&
                    self.chargeType == ''BANDWIDTH_PACKAGE'''
                - message: bandwidthMbps above 100 needs chargeType BANDWIDTH_PACKAGE,
                    or AnycastEIP with no chargeType
                  rule: 'self.?bandwidthMbps.orValue(0) <= 100 || (has(self.chargeType)
                    ? self.chargeType == ''BANDWIDTH_PACKAGE'' : self.?addressType.orValue(''AnycastEIP'')
                    == ''AnycastEIP'')'
                - message: initialBandwidthMbps above 100 needs chargeType BANDWIDTH_PACKAGE,
                    or AnycastEIP with no chargeType
                  rule: 'self.?initialBandwidthMbps.orValue(0) <= 100 || (has(self.chargeType)
                    ? self.chargeType == ''BANDWIDTH_PACKAGE'' : self.?addressType.orValue(''AnycastEIP'')
                    == ''AnycastEIP'')'
            type: object
            x-kubernetes-validations:
            - message: set at most one of nodeName, nodeSelector and followPod
              rule: '[has(self.nodeName), has(self.nodeSelector), has(self.followPod)].filter(x,
                x).size() <= 1'
            - message: failover needs nodeSelector or followPod, since the address
                must have other nodes to go to
              rule: '!has(self.failover) || has(self.nodeSelector) || has(self.followPod)'
            - message: aws.address allocates an address and existing adopts one, so
                set only one of them
              rule: '!(has(self.existing) && has(self.aws) && has(self.aws.address))'
            - message: aws.address is immutable
              rule: 'has(self.aws) && has(self.aws.address) ? has(oldSelf.aws) &&
                has(oldSelf.aws.address) && self.aws.address == oldSelf.aws.address
                : !(has(oldSelf.aws) && has(oldSelf.aws.address))'
            - message: aws.publicIPv4Pool is immutable
              rule: 'has(self.aws) && has(self.aws.publicIPv4Pool) ? has(oldSelf.aws)
                && has(oldSelf.aws.publicIPv4Pool) && self.aws.publicIPv4Pool == oldSelf.aws.publicIPv4Pool
                : !(has(oldSelf.aws) && has(oldSelf.aws.publicIPv4Pool))'
            - message: aws.ipamPoolID is immutable
              rule: 'has(self.aws) && has(self.aws.ipamPoolID) ? has(oldSelf.aws)
                && has(oldSelf.aws.ipamPoolID) && self.aws.ipamPoolID == oldSelf.aws.ipamPoolID
                : !(has(oldSelf.aws) && has(oldSelf.aws.ipamPoolID))'
            - message: aws.networkBorderGroup is immutable
              rule: 'has(self.aws) && has(self.aws.networkBorderGroup) ? has(oldSelf.aws)
                && has(oldSelf.aws.networkBorderGroup) && self.aws.networkBorderGroup
                == oldSelf.aws.networkBorderGroup : !(has(oldSelf.aws) && has(oldSelf.aws.networkBorderGroup))'
            - message: tencent.addressType is immutable
              rule: 'has(self.tencent) && has(self.tencent.addressType) ? has(oldSelf.tencent)
                && has(oldSelf.tencent.addressType) && self.tencent.addressType ==
                oldSelf.tencent.addressType : !(has(oldSelf.tencent) && has(oldSelf.tencent.addressType))'
            - message: tencent.anycastZone is immutable
              rule: 'has(self.tencent) && has(self.tencent.anycastZone) ? has(oldSelf.tencent)
                && has(oldSelf.tencent.anycastZone) && self.tencent.anycastZone ==
                oldSelf.tencent.anycastZone : !(has(oldSelf.tencent) && has(oldSelf.tencent.anycastZone))'
            - message: tencent.chargeType is immutable
              rule: 'has(self.tencent) && has(self.tencent.chargeType) ? has(oldSelf.tencent)
                && has(oldSelf.tencent.chargeType) && self.tencent.chargeType == oldSelf.tencent.chargeType
                : !(has(oldSelf.tencent) && has(oldSelf.tencent.chargeType))'
            - message: tencent.bandwidthPackageID is immutable
              rule: 'has(self.tencent) && has(self.tencent.bandwidthPackageID) ? has(oldSelf.tencent)
                && has(oldSelf.tencent.bandwidthPackageID) && self.tencent.bandwidthPackageID
                == oldSelf.tencent.bandwidthPackageID : !(has(oldSelf.tencent) &&
                has(oldSelf.tencent.bandwidthPackageID))'
            - message: gcp.networkTier is immutable
              rule: 'has(self.gcp) && has(self.gcp.networkTier) ? has(oldSelf.gcp)
                && has(oldSelf.gcp.networkTier) && self.gcp.networkTier == oldSelf.gcp.networkTier
                : !(has(oldSelf.gcp) && has(oldSelf.gcp.networkTier))'
            - message: gcp.ipCollection is immutable
              rule: 'has(self.gcp) && has(self.gcp.ipCollection) ? has(oldSelf.gcp)
                && has(oldSelf.gcp.ipCollection) && self.gcp.ipCollection == oldSelf.gcp.ipCollection
                : !(has(oldSelf.gcp) && has(oldSelf.gcp.ipCollection))'
            - message: aws and tencent exclude each other
              rule: '!(has(self.aws) && has(self.tencent))'
            - message: gcp and another cloud's options exclude each other
              rule: '!(has(self.gcp) && (has(self.aws) || has(self.tencent)))'
          status:
            default:
              observedGeneration: -1
            description: ExternalIPStatus reports where the address is, and records
              intent before each cloud call.
            properties:
              accessConfig:
                description: On Google Cloud, the settings that the address had on
                  its last node, and gets on its next.
                properties:
                  reverseDNS:
                    description: The name in the IP's public PTR record.
                    type: string
                  securityPolicy:
                    description: The URL of the network edge security policy.
                    type: string
                type: object
              addressID:
                description: The cloud's id of the address.
                type: string
              attempt:
                description: The attempt to reserve an address.
                properties:
                  addressID:
                    description: An address that the cloud has promised and not yet
                      delivered.
                    type: string
                  id:
                    description: An id that is sent with the call, so that the operator
                      can find the address if the reply is lost.
                    type: string
                  sentAt:
                    description: When the call went out. Unset once its outcome is
                      known.
                    format: date-time
                    type: string
                required:
                - id
                type: object
              binding:
                description: The binding that the operator made or asked for. The
                  operator never ends any other binding.
                properties:
                  instanceID:
                    description: Its instance.
                    type: string
                  interfaceID:
                    description: The network interface of that instance, once it is
                      known.
                    type: string
                  nodeName:
                    description: The node that was chosen.
                    type: string
                  phase:
                    description: How far the binding has got.
                    enum:
                    - Requested
                    - Bound
                    - Refused
                    - Unbinding
                    - Leaving
                    type: string
                  podIP:
                    description: That pod's own IP, if the address is bound to that
                      and not to the node.
                    type: string
                  podUID:
                    description: The pod that is followed.
                    type: string
                  probeAnswer:
                    description: |-
                      The node's first answer to spec.failover.probe. The probe never moves the address off a node that has not
                      answered.
                    properties:
                      at:
                        description: When the operator noted the first answer.
                        format: date-time
                        type: string
                      port:
                        description: The port that answered.
                        format: int32
                        type: integer
                    required:
                    - at
                    - port
                    type: object
                  since:
                    description: When the call went out, or the address was found
                      in place. It is unset in the phases Refused and Leaving.
                    format: date-time
                    type: string
                required:
                - instanceID
                - nodeName
                type: object
              blocked:
                description: |-
                  Whether the operator cannot go on with the address or its binding, as when the cloud refuses. The Ready condition
                  says why. A pool does not wait for such a member.
                type: boolean
              conditions:
                description: |-
                  Ready, Reserved and Associated; Paused, DeletionBlocked, HolderDown, DNSReady, FailoverReady and MoveRefused
                  where they apply.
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
                description: For an address that is bound to a pod's own IP, which
                  of the pod's connections use it.
                enum:
                - Inbound
                - InboundAndOutbound
                type: string
              history:
                description: The last ten bindings, oldest first.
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
              instanceID:
                description: The instance that the address is on.
                type: string
              lastInstanceID:
                description: |-
                  The instance that the operator last had the address on. It is cleared if the address is found detached, as
                  it is when the instance ends. A pool gives a free member back to this instance.
                type: string
              lostAt:
                description: When the operator concluded that the address no longer
                  exists.
                format: date-time
                type: string
              missingSince:
                description: When the cloud first failed to find the address by its
                  id.
                format: date-time
                type: string
              move:
                description: The move from one node to another that is under way.
                properties:
                  from:
                    description: Where the address was.
                    properties:
                      instanceID:
                        description: The instance.
                        type: string
                      nodeName:
                        description: The node. It is empty if the instance has none
                          in this cluster.
                        type: string
                    type: object
                  goingBack:
                    description: Whether a swap is being undone. The address waits
                      to go back, and one that has taken its node makes room.
                    type: boolean
                  podIP:
                    description: That pod's own IP, if the address is going to that.
                    type: string
                  podUID:
                    description: The pod that it follows there.
                    type: string
                  since:
                    description: When the first call went out.
                    format: date-time
                    type: string
                  singleCall:
                    description: Whether the move is a single call. Otherwise the
                      address is unbound first.
                    type: boolean
                  swapWith:
                    description: |-
                      When addresses wait for each other's nodes, they leave before there is room. This is the ExternalIP for which it
                      has left its node. No other may take that node.
                    type: string
                  to:
                    description: Where it is going.
                    properties:
                      instanceID:
                        description: The instance.
                        type: string
                      nodeName:
                        description: The node. It is empty if the instance has none
                          in this cluster.
                        type: string
                    type: object
                required:
                - from
                - since
                - to
                type: object
              nodeName:
                description: The node that the address is on.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              observedUID:
                description: |-
                  The uid of the object that this status was written for. It differs from metadata.uid after a restore from a
                  backup, and the operator then does not treat the recorded binding as its own.
                type: string
              onlyHolderDown:
                description: Whether only the health of its node keeps the object
                  from being Ready.
                type: boolean
              origin:
                description: Whether the address was allocated or adopted.
                enum:
                - allocated
                - adopted
                type: string
              plannedMove:
                description: When the address will leave a node or pod that is not
                  Ready, unless that recovers first.
                properties:
                  at:
                    description: When it is due.
                    format: date-time
                    type: string
                  nodeName:
                    description: The node that the address would go to now. It is
                      empty if there is none, and then the address stays.
                    type: string
                required:
                - at
                type: object
              privateIPAddress:
                description: The private address that it maps to.
                type: string
              publicIPAddress:
                description: The address.
                type: string
              reclaimPolicy:
                description: The policy in effect.
                enum:
                - Retain
                - Delete
                type: string
              releaseRequested:
                description: Whether the operator has decided to release the address,
                  so that its absence is no surprise.
                type: boolean
              remedy:
                description: What you can do about the Ready condition. It is the
                  last part of that condition's message.
                type: string
              replacedIPs:
                description: |-
                  On Google Cloud, the nodes that must get an ephemeral IP when they do not have this address. Each gave one up for
                  it, or had the address when that was adopted.
                items:
                  description: |-
                    ReplacedIP is saved before a node's external IP is removed, so that the node gets an ephemeral one again if it
                    ends up without this object's address.
                  properties:
                    deviceIndex:
                      description: The number of the network interface.
                      format: int32
                      type: integer
                    instanceID:
                      description: The instance.
                      type: string
                    ip:
                      description: The IP that the last call was to remove.
                      type: string
                    nodeName:
                      description: The node. It is empty if the instance has none
                        in this cluster.
                      type: string
                    refusedAt:
                      description: When the cloud last refused the node an ephemeral
                        IP. While this is set, no node's external IP is removed.
                      format: date-time
                      type: string
                    securityPolicy:
                      description: The security policy that the interface's external
                        IP had, and that its next one gets.
                      type: string
                    since:
                      description: When that call went out.
                      format: date-time
                      type: string
                    tier:
                      description: The network tier of the ephemeral IP.
                      type: string
                  required:
                  - since
                  - tier
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              restoredAt:
                description: When the operator first saw the object, if it came with
                  an address and no status, as it does from a backup.
                format: date-time
                type: string
              standbyNodeName:
                description: A node that the address could fail over to. It is set
                  while the holder answers the probe and there is one.
                type: string
              state:
                description: A summary for display.
                enum:
                - Pending
                - Reserved
                - Associating
                - Associated
                - Disassociating
                - Releasing
                - Lost
                type: string
              tagKeys:
                description: The keys of spec.tags that the operator wrote, and so
                  may remove.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              takeOver:
                description: The use made of existing.takeOverFrom.
                properties:
                  from:
                    description: The value of takeOverFrom that this record is about.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a cluster id: letters, digits and -_.:/@,
                        without spaces'
                      rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_.:/@]*$')
                  instanceID:
                    description: The other cluster's instance, from which the address
                      may be taken.
                    type: string
                  since:
                    description: When the address was retagged. Unset once the other
                      cluster has had time to notice.
                    format: date-time
                    type: string
                  spent:
                    description: Whether the address has been this cluster's since
                      takeOverFrom was set. It is then not taken again.
                    type: boolean
                required:
                - from
                type: object
              wait:
                description: What the object waits for, unless it is Ready or has
                  met a refusal.
                properties:
                  for:
                    description: What it waits for, such as Allocation, Binding or
                      VacantNode.
                    type: string
                  overdue:
                    description: Whether it has passed its deadline.
                    type: boolean
                  since:
                    description: When the wait began.
                    format: date-time
                    type: string
                required:
                - for
                - since
                type: object
              zone:
                description: The node's zone.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name takes at most 63 characters, since pods use it as
            a label value
          rule: size(self.metadata.name) <= 63
        - message: this object has another address than spec.existing.address, so
            it cannot observe that one; use a new ExternalIP
          rule: '!self.?spec.existing.observeOnly.orValue(false) || oldSelf.?spec.existing.observeOnly.orValue(false)
            || !oldSelf.?status.addressID.hasValue() || self.spec.existing.address
            == oldSelf.status.addressID || self.spec.existing.address == oldSelf.?status.publicIPAddress.orValue("")'
        - message: spec.existing cannot be removed from an observer; remove only observeOnly
            to adopt the address, or use a new ExternalIP for a new one
          rule: '!oldSelf.?spec.existing.observeOnly.orValue(false) || self.?spec.existing.hasValue()'
        - message: this edit would take a protected address off its node; keep one
            of nodeName, nodeSelector and followPod, or first unset spec.deletionProtection
            in an edit of its own
          rule: '!oldSelf.?spec.deletionProtection.orValue(false) || self.?spec.nodeName.hasValue()
            || self.?spec.nodeSelector.hasValue() || self.?spec.followPod.hasValue()
            || !(has(oldSelf.spec.nodeName) || has(oldSelf.spec.nodeSelector) || has(oldSelf.spec.followPod))
            || self.metadata.name.matches(''-[0-9]+$'') && (has(oldSelf.spec.nodeName)
            || has(oldSelf.spec.claimRef))'
    served: true
    storage: true
    subresources:
      status: {}
