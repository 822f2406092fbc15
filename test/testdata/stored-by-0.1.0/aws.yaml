# What the operator of commit e58e282 stored in the cluster and in the simulated cloud, less what the API server sets.
addresses:
- AssociationID: eipassoc-0000000000000000a
  BorderGroup: eu-west-1
  ID: eipalloc-00000000000000001
  IP: 198.18.0.1
  Instance: i-00000000000000004
  Interface: eni-00000040
  PrivateIP: 10.0.0.4
  Tags:
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: adopted
    externalip.dev/origin: adopted
    externalip.dev/reclaim: Retain
- AssociationID: eipassoc-00000000000000007
  BorderGroup: eu-west-1
  ID: eipalloc-00000000000000002
  IP: 198.18.0.2
  Instance: i-00000000000000003
  Interface: eni-00000030
  PrivateIP: 10.0.0.3
  Tags:
    externalip.dev/attempt: vdnqjx6rjlc2nbljztp2-1
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: floating
    externalip.dev/origin: allocated
    externalip.dev/reclaim: Delete
- AssociationID: eipassoc-00000000000000008
  BorderGroup: eu-west-1
  ID: eipalloc-00000000000000003
  IP: 198.18.0.3
  Instance: i-00000000000000002
  Interface: eni-00000020
  PrivateIP: 10.0.0.2
  Tags:
    externalip.dev/attempt: 2p5bxj82t5xqzpxhlnjj-1
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: named
    externalip.dev/origin: allocated
    externalip.dev/reclaim: Retain
    team: voice
- BorderGroup: eu-west-1
  ID: eipalloc-00000000000000004
  IP: 198.18.0.4
  Tags:
    externalip.dev/attempt: 5vwl8rmgbjkm9hmn7v5x-1
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: reserved
    externalip.dev/origin: allocated
    externalip.dev/reclaim: Delete
- BorderGroup: eu-west-1
  ID: eipalloc-00000000000000005
  IP: 198.18.0.5
  Tags:
    externalip.dev/attempt: tmqds8ffxxfv6x5f6jjf-1
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: default-2
    externalip.dev/origin: allocated
    externalip.dev/pool: default
    externalip.dev/reclaim: Delete
- AssociationID: eipassoc-00000000000000009
  BorderGroup: eu-west-1
  ID: eipalloc-00000000000000006
  IP: 198.18.0.6
  Instance: i-00000000000000001
  Interface: eni-00000010
  PrivateIP: 10.0.0.1
  Tags:
    externalip.dev/attempt: t4h4gtbs2jwkp6z2f2fj-1
    externalip.dev/cluster: CLUSTER-ID
    externalip.dev/name: default-1
    externalip.dev/origin: allocated
    externalip.dev/pool: default
    externalip.dev/reclaim: Delete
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
    - lastTransitionTime: "2026-12-31T08:14:16Z"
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
      externalip.dev/address-id: eipalloc-00000000000000001
    finalizers:
    - externalip.dev/cleanup
    name: adopted
  spec:
    existing:
      address: 198.18.0.1
    nodeName: n3
  status:
    addressID: eipalloc-00000000000000001
    attempt:
      id: 49bnvtcsc7khmsd6k4hb-1
    binding:
      instanceID: i-00000000000000004
      nodeName: n3
      since: "2026-12-31T08:14:16.283903Z"
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.1 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.1 is on node n3
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.1 is on node n3
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Ready
    instanceID: i-00000000000000004
    nodeName: n3
    observedGeneration: 1
    origin: adopted
    privateIPAddress: 10.0.0.4
    publicIPAddress: 198.18.0.1
    reclaimPolicy: Retain
    state: Associated
    zone: eu-west-1a
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eipalloc-00000000000000006
    finalizers:
    - externalip.dev/cleanup
    labels:
      externalip.dev/pool: default
    name: default-1
  spec:
    nodeName: of-the-pool
  status:
    addressID: eipalloc-00000000000000006
    attempt:
      id: t4h4gtbs2jwkp6z2f2fj-1
    binding:
      instanceID: i-00000000000000001
      nodeName: of-the-pool
      since: "2026-12-31T08:14:16.185907Z"
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.6 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.6 is on node of-the-pool
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.6 is on node of-the-pool
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Ready
    instanceID: i-00000000000000001
    nodeName: of-the-pool
    observedGeneration: 1
    origin: allocated
    privateIPAddress: 10.0.0.1
    publicIPAddress: 198.18.0.6
    reclaimPolicy: Delete
    state: Associated
    zone: eu-west-1a
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eipalloc-00000000000000005
      externalip.dev/free-since: "2026-12-31T08:14:15.664895583Z"
    finalizers:
    - externalip.dev/cleanup
    labels:
      externalip.dev/pool: default
    name: default-2
  spec: {}
  status:
    addressID: eipalloc-00000000000000005
    attempt:
      id: tmqds8ffxxfv6x5f6jjf-1
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.5 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:15Z"
      message: the spec names no node
      observedGeneration: 1
      reason: NoNodeWanted
      status: "False"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.5 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Ready
    observedGeneration: 1
    origin: allocated
    publicIPAddress: 198.18.0.5
    reclaimPolicy: Delete
    state: Reserved
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eipalloc-00000000000000002
    finalizers:
    - externalip.dev/cleanup
    name: floating
  spec:
    nodeSelector:
      matchLabels:
        role: edge
  status:
    addressID: eipalloc-00000000000000002
    attempt:
      id: vdnqjx6rjlc2nbljztp2-1
    binding:
      instanceID: i-00000000000000003
      nodeName: n2
      since: "2026-12-31T08:14:16.079678Z"
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.2 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.2 is on node n2
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.2 is on node n2
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Ready
    instanceID: i-00000000000000003
    nodeName: n2
    observedGeneration: 1
    origin: allocated
    privateIPAddress: 10.0.0.3
    publicIPAddress: 198.18.0.2
    reclaimPolicy: Delete
    state: Associated
    zone: eu-west-1a
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eipalloc-00000000000000003
    finalizers:
    - externalip.dev/cleanup
    name: named
  spec:
    nodeName: n1
    reclaimPolicy: Retain
    tags:
      team: voice
  status:
    addressID: eipalloc-00000000000000003
    attempt:
      id: 2p5bxj82t5xqzpxhlnjj-1
    binding:
      instanceID: i-00000000000000002
      nodeName: n1
      since: "2026-12-31T08:14:16.182904Z"
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.3 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.3 is on node n1
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:16Z"
      message: 198.18.0.3 is on node n1
      observedGeneration: 1
      reason: Associated
      status: "True"
      type: Ready
    instanceID: i-00000000000000002
    nodeName: n1
    observedGeneration: 1
    origin: allocated
    privateIPAddress: 10.0.0.2
    publicIPAddress: 198.18.0.3
    reclaimPolicy: Retain
    state: Associated
    tagKeys:
    - team
    zone: eu-west-1a
- apiVersion: externalip.dev/v1alpha1
  kind: ExternalIP
  metadata:
    annotations:
      externalip.dev/address-id: eipalloc-00000000000000004
    finalizers:
    - externalip.dev/cleanup
    name: reserved
  spec: {}
  status:
    addressID: eipalloc-00000000000000004
    attempt:
      id: 5vwl8rmgbjkm9hmn7v5x-1
    conditions:
    - lastTransitionTime: "2026-12-31T08:14:15Z"
      message: 198.18.0.4 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Reserved
    - lastTransitionTime: "2026-12-31T08:14:15Z"
      message: the spec names no node
      observedGeneration: 1
      reason: NoNodeWanted
      status: "False"
      type: Associated
    - lastTransitionTime: "2026-12-31T08:14:15Z"
      message: 198.18.0.4 is reserved
      observedGeneration: 1
      reason: Reserved
      status: "True"
      type: Ready
    observedGeneration: 1
    origin: allocated
    publicIPAddress: 198.18.0.4
    reclaimPolicy: Delete
    state: Reserved
