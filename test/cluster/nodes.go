package cluster

import "sigs.k8s.io/controller-runtime/pkg/envtest"

// StartForNodes starts an empty cluster that real kubelets can join. Its API server listens on port 443 of ip, which
// must be the first of serviceRange. So it is only for a network namespace that the caller has made.
func StartForNodes(ip, serviceRange string) (*Cluster, error) {
	return start(func(server *envtest.APIServer) {
		server.Address, server.Port = ip, "443"
		server.Configure().
			Disable("disable-admission-plugins").
			Set("bind-address", ip).
			Set("advertise-address", ip).
			Set("service-cluster-ip-range", serviceRange).
			Set("kubelet-preferred-address-types", "InternalIP")
	})
}
