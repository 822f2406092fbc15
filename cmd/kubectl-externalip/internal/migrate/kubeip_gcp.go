package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
)

var labelFilterSyntax = regexp.MustCompile(`^labels\.([a-z][-_a-z0-9]*) *= *(?:([-_a-z0-9]+)|"([-_a-z0-9]+)")$`)

// asLabels returns the labels that select exactly the addresses which pass all filters, or nil if none do.
func asLabels(filters []string) map[string]string {
	labels := map[string]string{}
	for _, filter := range filters {
		parts := labelFilterSyntax.FindStringSubmatch(filter)
		if parts == nil || labels[parts[1]] != "" {
			return nil
		}
		labels[parts[1]] = parts[2] + parts[3]
	}
	return labels
}

// kubeipAddressesOnGCP never selects a free address that kubeip's filters did not.
func (p *Plan) kubeipAddressesOnGCP(agent kubeipAgent) (*v1alpha1.ExistingAddresses, []Step, error) {
	settings := agent.settings
	if ipv6, _ := strconv.ParseBool(settings.ipv6); ipv6 {
		return nil, nil, errors.New("it assigns IPv6 addresses, which externalip-operator does not manage; keep " +
			"kubeip for those nodes, and write the other pools by hand")
	}
	if settings.project != "" {
		p.Values.GCP = &GCPValues{Project: settings.project}
	}
	if labels := asLabels(settings.filters); len(labels) > 0 {
		return &v1alpha1.ExistingAddresses{Tags: labels}, nil, nil
	}
	existing := &v1alpha1.ExistingAddresses{
		Addresses: addressRefs(publicIPsOf(agent.nodes)),
		Tags:      map[string]string{kubeipPoolTag: agent.pool},
	}
	p.caveat("Pool %s lists the IPs that kubeip's nodes show today. Remove any that is not a static address. To give "+
		"it another address, label that %s=%[1]s.", agent.pool, kubeipPoolTag)
	if len(settings.filters) == 0 {
		p.caveat("kubeip took any free address in the region. Pool %s takes only those that you label.", agent.pool)
		return existing, nil, nil
	}
	return existing, []Step{labelStep(agent)}, nil
}

// labelStep leaves the choice to the user, since gcloud reads a filter by other rules than the API that kubeip asked.
func labelStep(agent kubeipAgent) Step {
	region, project := agent.settings.region, ""
	for _, node := range agent.nodes {
		region = cmp.Or(region, node.Labels[corev1.LabelTopologyRegion])
	}
	if agent.settings.project != "" {
		project = " --project " + quoted(agent.settings.project)
	}
	return Step{
		Text: fmt.Sprintf("Label each address that passes kubeip's filters (%s), since pool %s cannot express them. "+
			"Put its name in place of NAME.", strings.Join(agent.settings.filters, "; "), agent.pool),
		Commands: []string{fmt.Sprintf("gcloud beta compute addresses update NAME --region %s%s --update-labels %s=%s",
			quoted(cmp.Or(region, "REGION")), project, kubeipPoolTag, agent.pool)},
	}
}
