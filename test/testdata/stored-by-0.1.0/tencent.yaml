# What the operator of commit e58e282 stored in the cluster and in the simulated cloud, less what the API server sets.
addresses:
- AssociationID: eipassoc-0000000000000000c
  BorderGroup: ap-singapore
  ID: eip-00000001
  IP: 198.18.0.1
  Instance: ins-00000004
  Interface: eni-00000040
  Kind: EIP
  PrivateIP: 10.0.0.4
  Tags:
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: adopted
    externalip.dev/origin: adopted
    externalip.dev/reclaim: Retain
- BandwidthMbps: 100
  BorderGroup: ap-singapore
  ID: eip-00000002
  IP: 198.18.0.2
  Kind: AnycastEIP
  Tags:
    externalip.dev/attempt: mgsvdtn4flwv2r2hkvzw-1
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: reserved
    externalip.dev/origin: allocated
    externalip.dev/reclaim: Delete
    qcs:tag:createdBy: simulated
- AssociationID: eipassoc-0000000000000000e
  BandwidthMbps: 100
  BorderGroup: ap-singapore
  ID: eip-00000004
  IP: 198.18.0.4
  Instance: ins-00000002
  Interface: eni-00000020
  Kind: AnycastEIP
  PrivateIP: 10.0.0.2
  Tags:
    externalip.dev/attempt: cq74t4t4dgcbw7nqtw4p-1
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: named
    externalip.dev/origin: allocated
    externalip.dev/reclaim: Retain
    qcs:tag:createdBy: simulated
    team: voice
- AssociationID: eipassoc-00000000000000012
  BandwidthMbps: 100
  BorderGroup: ap-singapore
  ID: eip-00000006
  IP: 198.18.0.6
  Instance: ins-00000003
  Interface: eni-00000030
  Kind: AnycastEIP
  PrivateIP: 10.0.0.3
  Tags:
    externalip.dev/attempt: zv6gbs6qbrlgs77hs27x-1
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: floating
    externalip.dev/origin: allocated
    externalip.dev/reclaim: Delete
    qcs:tag:createdBy: simulated
- BandwidthMbps: 100
  BorderGroup: ap-singapore
  ID: eip-00000008
  IP: 198.18.0.8
  Kind: AnycastEIP
  Tags:
    externalip.dev/attempt: mc5vrk2tqnpn9hn6p542-1
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: default-2
    externalip.dev/origin: allocated
    externalip.dev/pool: default
    externalip.dev/reclaim: Delete
    qcs:tag:createdBy: simulated
- AssociationID: eipassoc-00000000000000010
  BandwidthMbps: 100
  BorderGroup: ap-singapore
  ID: eip-0000000a
  IP: 198.18.0.10
  Instance: ins-00000001
  Interface: eni-00000010
  Kind: AnycastEIP
  PrivateIP: 10.0.0.1
  Tags:
    externalip.dev/attempt: 8psjrfk4cfddf4mdfbfw-1
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: default-1
    externalip.dev/origin: allocated
    externalip.dev/pool: default
    externalip.dev/reclaim: Delete
    qcs:tag:createdBy: simulated
objects:
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIPPool
  metadata:
    finalizers:
    - externalip.dev/cleanup
    name: default
  spec:
    spareAddresses: 1
  status:
    associated: 1
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:34Z"
      message: no node waits
      observedGeneration: 1
      reason: Served
      status: "True"
      type: Ready
    free: 1
    observedGeneration: 1
    total: 2
    waitingNodes: 0
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eip-00000001
    finalizers:
    - externalip.dev/cleanup
    name: adopted
  spec:
    existing:
      address: 198.18.0.1
    nodeName: n3
  status:
    addressID: eip-00000001
    attempt:
      id: t67w652mg8rnx4xnw52x-1
    binding:
      instanceID: ins-00000004
      nodeName: n3
      since: "2026-12-31T08:14:32.188895Z"
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:32Z"
      message: 198.18.0.1 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:33Z"
      message: 198.18.0.1 is on node n3
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:33Z"
      message: 198.18.0.1 is on node n3
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Ready
    instanceID: ins-00000004
    nodeName: n3
    observedGeneration: 1
    origin: adopted
    privateIPAddress: 10.0.0.4
    publicIPAddress: 198.18.0.1
    reclaimPolicy: Retain
    state: Associated
    zone: ap-singaporea
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eip-0000000a
    finalizers:
    - externalip.dev/cleanup
    labels:
      externalip.dev/pool: default
    name: default-1
  spec:
    nodeName: of-the-pool
  status:
    addressID: eip-0000000a
    attempt:
      id: 8psjrfk4cfddf4mdfbfw-1
    binding:
      instanceID: ins-00000001
      nodeName: of-the-pool
      since: "2026-12-31T08:14:33.244648Z"
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:33Z"
      message: 198.18.0.10 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:34Z"
      message: 198.18.0.10 is on node of-the-pool
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:34Z"
      message: 198.18.0.10 is on node of-the-pool
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Ready
    instanceID: ins-00000001
    nodeName: of-the-pool
    observedGeneration: 1
    origin: allocated
    privateIPAddress: 10.0.0.1
    publicIPAddress: 198.18.0.10
    reclaimPolicy: Delete
    state: Associated
    zone: ap-singaporea
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eip-00000008
      externalip.dev/free-since: "2026-12-31T08:14:31.668124345Z"
    finalizers:
    - externalip.dev/cleanup
    labels:
      externalip.dev/pool: default
    name: default-2
  spec: {}
  status:
    addressID: eip-00000008
    attempt:
      id: mc5vrk2tqnpn9hn6p542-1
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:33Z"
      message: 198.18.0.8 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:31Z"
      message: the spec names no node
      observedGeneration: 1
      reason: NoNodeWanted
      status: "False"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:33Z"
      message: 198.18.0.8 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Ready
    observedGeneration: 1
    origin: allocated
    publicIPAddress: 198.18.0.8
    reclaimPolicy: Delete
    state: Reserved
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eip-00000006
    finalizers:
    - externalip.dev/cleanup
    name: floating
  spec:
    nodeSelector:
      matchLabels:
        role: edge
  status:
    addressID: eip-00000006
    attempt:
      id: zv6gbs6qbrlgs77hs27x-1
    binding:
      instanceID: ins-00000003
      nodeName: n2
      since: "2026-12-31T08:14:33.399032Z"
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:33Z"
      message: 198.18.0.6 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:34Z"
      message: 198.18.0.6 is on node n2
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:34Z"
      message: 198.18.0.6 is on node n2
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Ready
    instanceID: ins-00000003
    nodeName: n2
    observedGeneration: 1
    origin: allocated
    privateIPAddress: 10.0.0.3
    publicIPAddress: 198.18.0.6
    reclaimPolicy: Delete
    state: Associated
    zone: ap-singaporea
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eip-00000004
    finalizers:
    - externalip.dev/cleanup
    name: named
  spec:
    nodeName: n1
    reclaimPolicy: Retain
    tags:
      team: voice
  status:
    addressID: eip-00000004
    attempt:
      id: cq74t4t4dgcbw7nqtw4p-1
    binding:
      instanceID: ins-00000002
      nodeName: n1
      since: "2026-12-31T08:14:32.893494Z"
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:32Z"
      message: 198.18.0.4 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:34Z"
      message: 198.18.0.4 is on node n1
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:34Z"
      message: 198.18.0.4 is on node n1
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Ready
    instanceID: ins-00000002
    nodeName: n1
    observedGeneration: 1
    origin: allocated
    privateIPAddress: 10.0.0.2
    publicIPAddress: 198.18.0.4
    reclaimPolicy: Retain
    state: Associated
    tagKeys:
    - team
    zone: ap-singaporea
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eip-00000002
    finalizers:
    - externalip.dev/cleanup
    name: reserved
  spec: {}
  status:
    addressID: eip-00000002
    attempt:
      id: mgsvdtn4flwv2r2hkvzw-1
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:33Z"
      message: 198.18.0.2 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:31Z"
      message: the spec names no node
      observedGeneration: 1
      reason: NoNodeWanted
      status: "False"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:33Z"
      message: 198.18.0.2 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Ready
    observedGeneration: 1
    origin: allocated
    publicIPAddress: 198.18.0.2
    reclaimPolicy: Delete
    state: Reserved
