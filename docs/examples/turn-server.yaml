apiVersion: v1
kind: Namespace
metadata:
  name: voip
---
apiVersion: externalip.dev/v1alpha1
kind: ExternalIP
metadata:
  name: turn
spec:
  followPod:
    namespace: voip
  reclaimPolicy: Retain
  dnsName: turn.example.com
  deletionProtection: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: turn
  namespace: voip
spec:
  # The new pod cannot pass its gate while the old one has the address, so the old one must go first.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
  selector:
    matchLabels: {app: turn}
  template:
    metadata:
      labels:
        app: turn
        externalip.dev/use: turn
    spec:
      hostNetwork: true
      readinessGates:
        - conditionType: externalip.dev/ready
      initContainers:
        - name: wait-for-address
          image: registry.example.com/externalip-operator:0.3.0
          args: [wait-for-address]
          volumeMounts:
            - {name: externalip, mountPath: /etc/externalip}
      containers:
        - name: turn
          image: coturn/coturn:4
          command: [sh, -c, 'exec turnserver -n --external-ip="$(cat /etc/externalip/address)"']
          ports:
            - {containerPort: 3478, protocol: UDP}
          volumeMounts:
            - {name: externalip, mountPath: /etc/externalip}
      volumes:
        - name: externalip
          downwardAPI:
            items:
              - path: address
                fieldRef:
                  fieldPath: metadata.annotations['externalip.dev/address']
