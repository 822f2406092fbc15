---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    externalip.dev/version: 0.3.0
  name: externalipfirewalls.externalip.dev
spec:
  group: externalip.dev
  names:
    kind: ExternalIPFirewall
    listKind: ExternalIPFirewallList
    plural: externalipfirewalls
    shortNames:
    - extipfw
    singular: externalipfirewall
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.groupID
      name: Group
      type: string
    - jsonPath: .status.nodeCount
      name: Nodes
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
    - jsonPath: .spec.paused
      name: Paused
      priority: 1
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ExternalIPFirewall opens ports on the nodes that hold the addresses
          which it selects.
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
            description: ExternalIPFirewallSpec says which ports to open, and for
              which addresses.
            properties:
              attachBesideUntaggedGroup:
                description: |-
                  On AWS, attach the group even to a node whose only group has no tag kubernetes.io/cluster/NAME. The AWS Load
                  Balancer Controller stops working for such a node, so set this only if the cluster does not run it.
                type: boolean
              existingGroup:
                description: |-
                  The id of one of your own security groups. If it is set, the operator keeps the rules in that group instead of
                  creating one, and you attach the group to the nodes yourself. You cannot set, change or remove this field later.
                  Google Cloud has no security groups, so this field is not supported there.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be the id of a security group, such as sg-0abc
                  rule: self.matches('^sg-[0-9a-z]+$')
              externalIPSelector:
                description: |-
                  Selects ExternalIPs by their labels. The ports are opened on the nodes that hold their addresses. To select one
                  ExternalIP by its name, match the key externalip.dev/name, which works although the object has no such label.
                  Select a team's addresses by the labels externalip.dev/claim-namespace and externalip.dev/claim-name.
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
                - message: 'must not be empty: set matchLabels or matchExpressions'
                  rule: size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([]))
                    > 0
              ingress:
                description: The traffic to let in. Each source range of each entry
                  is one rule in the cloud.
                items:
                  description: IngressRule lets in one protocol on one range of ports.
                  properties:
                    description:
                      description: A text that the cloud's console shows beside the
                        rule.
                      maxLength: 75
                      type: string
                      x-kubernetes-validations:
                      - message: takes only ASCII letters, digits, spaces and ._-:/()#,@[]+=&;{}!$*
                        rule: self.matches('^[-A-Za-z0-9 ._:/()#,@+=&;{}!$*\\[\\]]*$')
                    endPort:
                      description: The last port of the range that begins at port.
                        If it is not set, only one port is opened.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    port:
                      description: The port to open, or the first port of a range.
                        TCP and UDP need it, and ICMP must not have it.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    protocol:
                      description: The protocol. ICMP lets in every type of message.
                      enum:
                      - TCP
                      - UDP
                      - ICMP
                      type: string
                    sourceRanges:
                      description: The IPv4 ranges that the traffic may come from,
                        in CIDR notation. 0.0.0.0/0 allows every source.
                      items:
                        description: CIDR is a range of IPv4 addresses, such as 203.0.113.0/24.
                        maxLength: 43
                        type: string
                        x-kubernetes-validations:
                        - message: must be an IPv4 CIDR with no bit set after its
                            prefix, such as 203.0.113.0/24 or 203.0.113.7/32
                          rule: 'self.matches(''^((0|[1-9][0-9]{0,2})[.]){3}(0|[1-9][0-9]{0,2})/([12]?[0-9]|3[0-2])$'')
                            && [self.replace(''/'', ''.'').split(''.'')].all(p, [0,
                            1, 2, 3].all(i, int(p[i]) < 256 && (int(p[4]) >= 8 * i
                            + 8 || int(p[i]) % [256, 128, 64, 32, 16, 8, 4, 2][int(p[4])
                            > 8 * i ? int(p[4]) - 8 * i : 0] == 0)))'
                      maxItems: 100
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - protocol
                  - sourceRanges
                  type: object
                  x-kubernetes-validations:
                  - message: 'ICMP has no ports: remove port and endPort'
                    rule: self.protocol != 'ICMP' || !has(self.port) && !has(self.endPort)
                  - message: TCP and UDP need a port
                    rule: self.protocol == 'ICMP' || has(self.port)
                  - message: endPort must not be less than port
                    rule: '!has(self.port) || !has(self.endPort) || self.port <= self.endPort'
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'a security group takes at most 100 rules, one for each
                    source range of each entry: use a second firewall'
                  rule: self.map(r, size(r.sourceRanges)).sum() <= 100
              paused:
                description: |-
                  If true, the operator changes nothing in the cloud for this firewall, even if you delete it. New nodes do not
                  wait for the ports of a paused firewall.
                type: boolean
            required:
            - externalIPSelector
            - ingress
            type: object
            x-kubernetes-validations:
            - message: 'existingGroup is immutable: create another firewall, and then
                delete this one'
              rule: has(self.existingGroup) == has(oldSelf.existingGroup) && (!has(self.existingGroup)
                || self.existingGroup == oldSelf.existingGroup)
          status:
            default:
              observedGeneration: -1
            description: ExternalIPFirewallStatus reports where the ports are open,
              and records intent before cloud calls.
            properties:
              conditions:
                description: Ready says whether the ports are open wherever they should
                  be. Paused is present while spec.paused is true.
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
              groupID:
                description: The id of the security group that has the rules. On Google
                  Cloud, what the names of the VPC rules start with.
                type: string
              history:
                description: The last twenty changes that the operator made in the
                  cloud, oldest first.
                items:
                  description: FirewallChange is a call that the cloud accepted.
                  properties:
                    action:
                      description: The kind of change, such as AddRules or Attach.
                      type: string
                    at:
                      description: When the cloud accepted the change.
                      format: date-time
                      type: string
                    detail:
                      description: The rules that were changed, or else the network
                        interface or the group that was changed.
                      type: string
                    nodeName:
                      description: The node that the group was attached to or detached
                        from.
                      type: string
                  required:
                  - action
                  - at
                  - detail
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              namedMembers:
                description: |-
                  The pool members that the selector picks by name, and what each served when the firewall first selected it. The
                  firewall does not follow such a member to another use.
                items:
                  description: NamedMember is a pool member that a firewall selects
                    by its name.
                  properties:
                    claim:
                      description: The claim that it served, as NAMESPACE/NAME. It
                        is empty if the member served a node.
                      type: string
                    name:
                      description: The name of the ExternalIP.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              nodeCount:
                description: How many nodes hold a selected address and have the ports
                  open.
                format: int32
                type: integer
              nodes:
                description: |-
                  The nodes that hold a selected address or are about to get one. A node that has lost its address stays in the
                  list until the group has been detached from it.
                items:
                  description: FirewallNode is a network interface on which a firewall
                    opens or closes its ports.
                  properties:
                    attachedAt:
                      description: When the operator asked the cloud to attach the
                        group, or found that it was already attached.
                      format: date-time
                      type: string
                    fullWith:
                      description: How many groups the interface had when the cloud
                        refused it one more. Younger firewalls make room for this
                        one.
                      format: int32
                      type: integer
                    instanceID:
                      description: The id of the node's instance in the cloud.
                      type: string
                    interfaceID:
                      description: |-
                        The id of the network interface, once it is known. If the cloud attaches groups to whole instances, this is the
                        id of the instance.
                      type: string
                    leaving:
                      description: Whether the address has left the node, so that
                        the group is being detached or has just been detached.
                      type: boolean
                    name:
                      description: The name of the Node. It is empty if the instance
                        no longer has a Node.
                      type: string
                    open:
                      description: Whether the operator has seen that the interface
                        has the group, and that the group has every rule.
                      type: boolean
                  required:
                  - instanceID
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              remedy:
                description: What you can do about the Ready condition. It is the
                  last part of that condition's message.
                type: string
              sentAt:
                description: |-
                  When the operator last asked the cloud to create the group or to add rules. The operator removes this field
                  once it knows the result of that call.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name takes at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
