apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
  namespace: voip
spec:
  serviceName: kafka
  replicas: 3
  selector:
    matchLabels: {app: kafka}
  template:
    metadata:
      labels:
        app: kafka
        externalip.dev/use: ""
      annotations:
        externalip.dev/claim-from: media
    spec:
      # The address only goes to the nodes that the pool allows, and a node holds one address.
      nodeSelector: {role: edge}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              namespaceSelector: {}
              labelSelector:
                matchExpressions: [{key: externalip.dev/use, operator: Exists}]
      readinessGates:
        - conditionType: externalip.dev/ready
      initContainers:
        - name: wait-for-address
          image: registry.example.com/externalip-operator:0.3.0
          args: [wait-for-address]
          volumeMounts:
            - {name: externalip, mountPath: /etc/externalip}
      containers:
        - name: broker
          image: registry.example.com/kafka:4
          command: [sh, -c]
          args:
            - exec kafka-server-start.sh /etc/kafka/server.properties
              --override "advertised.listeners=EXTERNAL://$(cat /etc/externalip/address):9094"
          ports:
            - {containerPort: 9094, hostPort: 9094}
          volumeMounts:
            - {name: externalip, mountPath: /etc/externalip}
      volumes:
        - name: externalip
          downwardAPI:
            items:
              - path: address
                fieldRef:
                  fieldPath: metadata.annotations['externalip.dev/address']
