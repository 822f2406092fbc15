package cluster

import "sigs.k8s.io/controller-runtime/pkg/envtest"

// StartForNodes starts an empty cluster that real kubelets can join. Its API server listens on port 443 of every
// interface, so it is only for a network namespace that the caller has made. That must have both IPs: serviceIP is the
// first of serviceRange and the one in the certificate, and endpointIP is where kube-proxy sends its traffic.
func StartForNodes(serviceRange, serviceIP, endpointIP string) (*Cluster, error) {
	return start(func(server *envtest.APIServer) {
		server.Address, server.Port = serviceIP, "443"
		server.Configure().
			Disable("disable-admission-plugins").
			Set("bind-address", "0.0.0.0").
			Set("advertise-address", endpointIP).
			Set("service-cluster-ip-range", serviceRange).
			Set("kubelet-preferred-address-types", "InternalIP")
	})
}
