package migrate

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// kubeipCloud is what differs between the clouds that kubeip runs on.
type kubeipCloud struct {
	provider string
	// address is the cloud's word for one.
	address string
	// deny keeps kubeip from unbinding addresses, and allow undoes that.
	deny, allow string
	// addresses returns what an agent's pool selects, and the steps that it needs.
	addresses func(*Plan, kubeipAgent) (*v1alpha1.ExistingAddresses, []Step, error)
}

// kubeipClouds are found by the scheme of a providerID.
var kubeipClouds = map[string]kubeipCloud{
	"aws": {
		provider: "aws", address: "Elastic IP", addresses: (*Plan).kubeipAddresses,
		deny:  "Deny ec2:DisassociateAddress to kubeip's IAM role or user",
		allow: "If externalip-operator is to use the same IAM role or user, remove that denial again.",
	},
	"gce": {
		provider: "gcp", address: "static address", addresses: (*Plan).kubeipAddressesOnGCP,
		deny: "Take the permission compute.instances.deleteAccessConfig away from kubeip's service account",
		allow: "Give externalip-operator the role that the manual lists for Google Cloud. It needs more " +
			"permissions than kubeip did.",
	},
}

// kubeipCloudOf goes by kubeip's own nodes, or by any node if it runs on none.
func kubeipCloudOf(all []corev1.Node, agents []kubeipAgent) (kubeipCloud, error) {
	for _, agent := range agents {
		for _, node := range agent.nodes {
			id := node.Spec.ProviderID
			if cloud, known := cloudOf(id); known {
				return cloud, nil
			} else if id != "" {
				return cloud, fmt.Errorf(
					"node %s has the providerID %s, and only kubeip on AWS or Google Cloud can migrate", node.Name, id)
			}
		}
	}
	for _, node := range all {
		if cloud, known := cloudOf(node.Spec.ProviderID); known {
			return cloud, nil
		}
	}
	return kubeipClouds["aws"], nil
}

func cloudOf(providerID string) (cloud kubeipCloud, known bool) {
	scheme, _, _ := strings.Cut(providerID, ":")
	cloud, known = kubeipClouds[scheme]
	return cloud, known
}
