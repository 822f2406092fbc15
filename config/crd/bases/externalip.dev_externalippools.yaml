---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    externalip.dev/version: 0.3.0
  name: externalippools.externalip.dev
spec:
  group: externalip.dev
  names:
    kind: ExternalIPPool
    listKind: ExternalIPPoolList
    plural: externalippools
    shortNames:
    - extippool
    singular: externalippool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.total
      name: Total
      type: integer
    - jsonPath: .status.associated
      name: Associated
      type: integer
    - jsonPath: .status.free
      name: Free
      type: integer
    - jsonPath: .status.waitingNodes
      name: Waiting
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.maxAddresses
      name: Max
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ExternalIPPool gives an address to every node that asks it for
          one.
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
            description: ExternalIPPoolSpec says which nodes a pool serves and with
              what. It may be empty.
            properties:
              claims:
                description: Which ExternalIPClaims the pool serves. Without this
                  block it serves none.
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
                  maxPerNamespace:
                    description: |-
                      The most addresses that one namespace may have, including those that are kept for its deleted claims.
                      Defaults to 5000.
                    format: int32
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  namespaceSelector:
                    description: Only claims in the namespaces that match get an address.
                      An empty selector matches every namespace.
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
                  nodeSelector:
                    description: The address of a claim only goes to a node that matches.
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
                    x-kubernetes-validations:
                    - message: must not be empty
                      rule: size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([]))
                        > 0
                  services:
                    description: 'Lets Services with loadBalancerClass: externalip.dev/address
                      have claims. Without this block none does.'
                    properties:
                      allowedPorts:
                        description: |-
                          The ports that a Service may use. It takes them over on the private IP of the node that has its address, so
                          leave out those that the nodes need, such as 22 and 10250. If you remove a port from this list, the
                          Services that already use it keep it. Under bindTo: Pod this list limits nothing, since a bound pod is reachable
                          on every port that its interface's security groups allow.
                        items:
                          description: PortRange is one port, or the ports from port
                            to endPort.
                          properties:
                            endPort:
                              description: The last port of the range.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            port:
                              description: The port, or the first of the range.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            protocol:
                              default: TCP
                              description: The protocol, which is TCP or UDP.
                              enum:
                              - TCP
                              - UDP
                              type: string
                          required:
                          - port
                          type: object
                          x-kubernetes-validations:
                          - message: endPort must not be less than port
                            rule: '!has(self.endPort) || self.endPort >= self.port'
                        maxItems: 100
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - allowedPorts
                    type: object
                required:
                - namespaceSelector
                - nodeSelector
                type: object
              deletionProtection:
                description: |-
                  Refuse deletion of the pool and its members. The pool still shrinks. If it is deleted anyway, it stays and
                  serves its nodes until this is unset.
                type: boolean
              dns:
                description: How dnsName is published, and whether each member has
                  a name too.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the DNSEndpoint, which external-dns's
                      --label-filter can select.
                    maxProperties: 64
                    type: object
                  memberDomain:
                    description: |-
                      A domain under which each member of the pool gets a name of its own, <member>.<memberDomain>. While it
                      serves a claim, its name is <claim>.<namespace>.<memberDomain>.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must have at most 189 characters, because the name
                        of a member is put before it
                      rule: size(self) <= 189
                    - message: must be a DNS name such as sip.example.com, in lower
                        case, without spaces or a final dot
                      rule: self.matches('^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?[.])+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
                  readyOnly:
                    description: |-
                      If true, dnsName leaves out the addresses of nodes that are not Ready or are draining, unless no address would
                      be left.
                    type: boolean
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
                description: |-
                  One DNS name for all of the pool's addresses that are on nodes, including those of claims. The operator
                  publishes it through external-dns, and checks that it resolves.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be a DNS name such as sip.example.com, in lower case,
                    without spaces or a final dot
                  rule: self.matches('^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?[.])+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
              existing:
                description: Addresses to adopt. A pool that has this block allocates
                  nothing unless it says so.
                properties:
                  addresses:
                    description: IPs or cloud ids.
                    items:
                      description: AddressRef is an IPv4 address, the cloud's id for
                        one, or on Google Cloud its name.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IPv4 address or a cloud id or name such
                          as eipalloc-0abc, in lower case and without spaces
                        rule: self.matches('^((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])$')
                          || self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: set
                  allowAllocation:
                    description: Allocate new addresses when the existing ones are
                      used up.
                    type: boolean
                  tags:
                    additionalProperties:
                      type: string
                    description: Also adopt the addresses that have all of these tags.
                      Keys and values match exactly.
                    maxProperties: 50
                    type: object
                  takeOverFrom:
                    description: |-
                      The id of the cluster that addresses may be taken from. The pool takes one for each node or claim that waits,
                      unbound ones first, and takes each only once. To take one again, remove this field and then set it again.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a cluster id: letters, digits and -_.:/@,
                        without spaces'
                      rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_.:/@]*$')
                type: object
                x-kubernetes-validations:
                - message: must list addresses or tags
                  rule: size(self.?addresses.orValue([])) + size(self.?tags.orValue({}))
                    > 0
              handover:
                description: When a waiting node may have another node's address,
                  if the pool has nothing else.
                properties:
                  maxConcurrent:
                    description: |-
                      How many nodes at a time may have handed their address over while they still have pods to drain. Set it no
                      higher than the maxUnavailable of the pods' disruption budget. A handover from a node that is not Ready never
                      waits for this limit. Defaults to 1, and 0 means no limit.
                    format: int32
                    minimum: 0
                    type: integer
                  notReadyAfter:
                    description: |-
                      A node that has not been Ready for this long also gives its address to a node that waits. By default it never
                      does.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in ms, s, m or h, such as 30s or
                        24h (there is no d)
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                  policy:
                    description: |-
                      WhenGone (the default) waits for the Node's deletion. WhenDrained takes the address of a draining node
                      that runs only DaemonSet and static pods. WhenDraining takes it at once.
                    enum:
                    - WhenGone
                    - WhenDrained
                    - WhenDraining
                    type: string
                type: object
              idleTimeout:
                description: |-
                  How long a free member beyond the spares stays, if its policy is Delete. The address of a deleted claim is
                  kept for that claim for this time or for releaseAfter, whichever is longer. Defaults to 10m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration in ms, s, m or h, such as 30s or 24h
                    (there is no d)
                  rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
              maxAddresses:
                description: The largest number of members. Lowering it takes no address
                  from a node. Defaults to no limit.
                format: int32
                maximum: 1000000
                minimum: 0
                type: integer
              nodeSelector:
                description: The nodes that get an address. Without it, those labelled
                  externalip.dev/pool=<this pool> do.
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
                  this pool or its members.
                type: boolean
              selectorOnly:
                description: |-
                  Give addresses only to nodes that match nodeSelector, so that the pool label alone admits no node. A node
                  that has an address by its label alone keeps it. Defaults to true if nodeSelector is set.
                type: boolean
              spareAddresses:
                description: How many free members to keep reserved ahead of need.
                format: int32
                maximum: 10000
                minimum: 0
                type: integer
              taint:
                description: When the operator removes the taint from a node that
                  waits for its address.
                properties:
                  timeout:
                    description: |-
                      Remove the taint after this long, and 2s at least, even if the node has never had an address. It also ends the
                      wait of waitForNodeAddress. By default the taint stays.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in ms, s, m or h, such as 30s or
                        24h (there is no d)
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                  waitForNodeAddress:
                    description: Keep the taint until the Node's status shows the
                      IP, which can take five minutes.
                    type: boolean
                type: object
              template:
                description: The settings of the pool's members. An edit reaches existing
                  members too, except in immutable fields.
                properties:
                  metadata:
                    description: Labels and annotations for members.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations for members.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: keys that start with externalip.dev/ are reserved
                          rule: self.all(k, !k.startsWith('externalip.dev/'))
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels for members.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: keys that start with externalip.dev/ are reserved
                          rule: self.all(k, !k.startsWith('externalip.dev/'))
                    type: object
                  spec:
                    description: The address options of members.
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
                            - message: must be an IPv4 address such as 203.0.113.7,
                                without spaces
                              rule: self.matches('^((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])$')
                          deviceIndex:
                            description: The network interface to bind to. Defaults
                              to 0. A change applies to the next binding.
                            format: int32
                            maximum: 63
                            minimum: 0
                            type: integer
                          ipamPoolID:
                            description: Allocate from this IPAM pool. Immutable.
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: must be a cloud id in lower case and without
                                spaces
                              rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                          networkBorderGroup:
                            description: Allocate in this border group, for a Local
                              Zone. Defaults to the region. Immutable.
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: must be a cloud id in lower case and without
                                spaces
                              rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                          publicIPv4Pool:
                            description: Allocate from this pool of your own addresses
                              (BYOIP). Immutable.
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: must be a cloud id in lower case and without
                                spaces
                              rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        type: object
                        x-kubernetes-validations:
                        - message: publicIPv4Pool and ipamPoolID exclude each other
                          rule: '!(has(self.publicIPv4Pool) && has(self.ipamPoolID))'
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
                            description: The network interface to bind to. Defaults
                              to nic0. A change counts from the next binding.
                            maxLength: 5
                            type: string
                            x-kubernetes-validations:
                            - message: must be an interface's name, such as nic0
                              rule: self.matches('^nic[1-9]?[0-9]$')
                          networkTier:
                            description: The tier of a newly allocated address. Defaults
                              to the cloud's choice. Immutable.
                            enum:
                            - PREMIUM
                            - STANDARD
                            type: string
                        type: object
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
                        - message: must be a duration in ms, s, m or h, such as 30s
                            or 24h (there is no d)
                          rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                      tags:
                        additionalProperties:
                          type: string
                        description: Cloud tags to keep on the address. Tags that
                          others wrote are left alone.
                        maxProperties: 40
                        type: object
                        x-kubernetes-validations:
                        - message: 'keys that start with externalip.dev/, aws: or
                            qcs: are reserved'
                          rule: self.all(k, !k.startsWith('externalip.dev/') && !k.startsWith('aws:')
                            && !k.startsWith('AWS:') && !k.startsWith('qcs:'))
                        - message: a key takes 1 to 127 characters and a value at
                            most 255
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
                            description: The outbound limit. If unset, a new address
                              gets initialBandwidthMbps and an existing one keeps
                              its own.
                            format: int32
                            maximum: 2000
                            minimum: 1
                            type: integer
                          bandwidthPackageID:
                            description: The bandwidth package to join. Immutable.
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: must be a cloud id in lower case and without
                                spaces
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
                            description: Bind even to a node that has an ordinary
                              public IP, which is then lost for good.
                            type: boolean
                        type: object
                        x-kubernetes-validations:
                        - message: anycastZone needs addressType AnycastEIP
                          rule: '!has(self.anycastZone) || self.?addressType.orValue(''AnycastEIP'')
                            == ''AnycastEIP'''
                        - message: bandwidthPackageID needs chargeType BANDWIDTH_PACKAGE
                          rule: '!has(self.bandwidthPackageID) || has(self.chargeType)
                            && self.chargeType == ''BANDWIDTH_PACKAGE'''
                        - message: bandwidthMbps above 100 needs chargeType BANDWIDTH_PACKAGE,
                            or AnycastEIP with no chargeType
                          rule: 'self.?bandwidthMbps.orValue(0) <= 100 || (has(self.chargeType)
                            ? self.chargeType == ''BANDWIDTH_PACKAGE'' : self.?addressType.orValue(''AnycastEIP'')
                            == ''AnycastEIP'')'
                        - message: initialBandwidthMbps above 100 needs chargeType
                            BANDWIDTH_PACKAGE, or AnycastEIP with no chargeType
                          rule: 'self.?initialBandwidthMbps.orValue(0) <= 100 || (has(self.chargeType)
                            ? self.chargeType == ''BANDWIDTH_PACKAGE'' : self.?addressType.orValue(''AnycastEIP'')
                            == ''AnycastEIP'')'
                    type: object
                    x-kubernetes-validations:
                    - message: aws.address names one IP, so set it on an ExternalIP
                        and not in a pool's template
                      rule: '!(has(self.aws) && has(self.aws.address))'
                    - message: aws and tencent exclude each other
                      rule: '!(has(self.aws) && has(self.tencent))'
                    - message: gcp and another cloud's options exclude each other
                      rule: '!(has(self.gcp) && (has(self.aws) || has(self.tencent)))'
                type: object
            type: object
            x-kubernetes-validations:
            - message: spareAddresses must not exceed maxAddresses
              rule: '!has(self.maxAddresses) || self.?spareAddresses.orValue(0) <=
                self.maxAddresses'
            - message: selectorOnly requires nodeSelector
              rule: '!self.?selectorOnly.orValue(false) || has(self.nodeSelector)'
            - message: dns.readyOnly requires dnsName
              rule: '!self.?dns.readyOnly.orValue(false) || has(self.dnsName)'
            - message: this edit would take a protected pool's addresses off their
                nodes; keep nodeSelector and claims, or first unset spec.deletionProtection
                in an edit of its own
              rule: '!oldSelf.?deletionProtection.orValue(false) || (has(self.nodeSelector)
                || !has(oldSelf.nodeSelector)) && (has(self.claims) || !has(oldSelf.claims))'
          status:
            default:
              observedGeneration: -1
            description: ExternalIPPoolStatus counts a pool's members and nodes.
            properties:
              associated:
                description: Members that are on their node.
                format: int32
                type: integer
              claimed:
                description: Members that serve a claim.
                format: int32
                type: integer
              conditions:
                description: Ready; Paused, DeletionBlocked and DNSReady where they
                  apply.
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
              free:
                description: Members that are reserved and can go to a node.
                format: int32
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              remedy:
                description: What you can do about the Ready condition. It is the
                  last part of that condition's message.
                type: string
              takeOver:
                description: The use made of existing.takeOverFrom.
                properties:
                  addressIDs:
                    description: The addresses that have been this cluster's since
                      takeOverFrom was set, and so are not taken again.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  from:
                    description: The value of takeOverFrom that this record is about.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a cluster id: letters, digits and -_.:/@,
                        without spaces'
                      rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_.:/@]*$')
                required:
                - from
                type: object
              total:
                description: All members.
                format: int32
                type: integer
              waiting:
                description: Why nodes have no member yet, for the 50 oldest of them.
                items:
                  description: WaitingNode says why a node has no member.
                  properties:
                    message:
                      description: The cause, and what you can do about it.
                      type: string
                    name:
                      description: The node's name.
                      type: string
                    reason:
                      description: The reason, as in a condition.
                      type: string
                    remedy:
                      description: What you can do. It is the last part of the message.
                      type: string
                  required:
                  - message
                  - name
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              waitingNodes:
                description: Nodes that ask and have no address.
                format: int32
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name takes at most 56 characters, since its members' names
            must fit a label value
          rule: size(self.metadata.name) <= 56
    served: true
    storage: true
    subresources:
      status: {}
