apiVersion: externalip.dev/v1alpha1
kind: ExternalIPClaim
metadata:
  name: sip
  namespace: voip
spec:
  poolName: media
  failover:
    probe:
      tcpSocket: {port: 5060}
    whenDraining: true
