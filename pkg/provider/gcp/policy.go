package gcp

import (
	"slices"
	"strings"

	"externalip.dev/operator/pkg/provider"
)

// useExternalIP is needed on the nodes' subnet, which a Shared VPC has in another project.
const useExternalIP = "compute.subnetworks.useExternalIp"

var addressPermissions = provider.Permissions[string]{
	Plan: []string{
		"compute.addresses.list", "compute.instances.list", "compute.regions.get",
		"compute.regionOperations.list", "compute.zoneOperations.list",
	},
	Operator: []string{
		"compute.addresses.create", "compute.addresses.delete", "compute.addresses.get",
		"compute.addresses.setLabels", "compute.addresses.use",
		"compute.instances.addAccessConfig", "compute.instances.deleteAccessConfig", useExternalIP,
		"compute.regionOperations.get", "compute.zoneOperations.get",
	},
}

var firewallPermissions = provider.Permissions[string]{
	Plan: []string{"compute.firewalls.list", "compute.globalOperations.list"},
	Operator: []string{
		"compute.firewalls.create", "compute.firewalls.delete", "compute.firewalls.get", "compute.firewalls.update",
		"compute.networks.updatePolicy", "compute.globalOperations.get",
	},
}

// Policy returns a file for `gcloud iam roles create --file`. IAM conditions cannot test labels, so it names no
// cluster.
func Policy(request provider.PolicyRequest) string {
	permissions := provider.Select(request, addressPermissions, firewallPermissions)
	slices.Sort(permissions)
	return "title: externalip-operator\nstage: GA\nincludedPermissions:\n- " + strings.Join(permissions, "\n- ") + "\n"
}
