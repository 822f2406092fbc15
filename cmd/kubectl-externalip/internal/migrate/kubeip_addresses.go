package migrate

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// kubeipPoolTag marks a pool's addresses where the pool cannot select them as kubeip did. Users write it.
const kubeipPoolTag = "externalip-pool"

var ec2FilterSyntax = regexp.MustCompile(`^Name=([^,=]+),Values=([^=]*)$`)

// ec2Filters has the values of each filter, by its name. An address must match one value of every filter.
type ec2Filters map[string][]string

func parseFilters(texts []string) (ec2Filters, error) {
	filters := ec2Filters{}
	for _, text := range texts {
		parts := ec2FilterSyntax.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("the filter %q is not Name=...,Values=..., as kubeip takes it on AWS", text)
		}
		filters[parts[1]] = strings.Split(parts[2], ",") // As in kubeip, a name that is repeated keeps its last values.
	}
	if slices.Contains(filters["domain"], "vpc") {
		delete(filters, "domain") // Every address matches it.
	}
	return filters, nil
}

// asExisting returns what selects exactly the same addresses, or nil if nothing does.
func (f ec2Filters) asExisting() *v1alpha1.ExistingAddresses {
	if len(f) == 0 {
		return nil
	}
	existing := &v1alpha1.ExistingAddresses{Tags: map[string]string{}}
	for name, values := range f {
		key, isTag := strings.CutPrefix(name, "tag:")
		hasWildcard := strings.ContainsAny(strings.Join(values, ""), `*?\`)
		switch {
		case hasWildcard:
			return nil
		case isTag && len(values) == 1:
			existing.Tags[key] = values[0]
		// A pool adopts what either its list or its tags select, so a list cannot be combined with another filter.
		case (name == "public-ip" || name == "allocation-id") && len(f) == 1:
			existing.Addresses = addressRefs(values)
		default:
			return nil
		}
	}
	return existing
}

func addressRefs(values []string) (refs []v1alpha1.AddressRef) {
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		refs = append(refs, v1alpha1.AddressRef(strings.TrimSpace(value)))
	}
	return refs
}

// kubeipAddresses never selects a free address that kubeip's filters did not.
func (p *Plan) kubeipAddresses(agent kubeipAgent) (*v1alpha1.ExistingAddresses, []Step, error) {
	filters, err := parseFilters(agent.settings.filters)
	if err != nil {
		return nil, nil, err
	}
	if existing := filters.asExisting(); existing != nil {
		return existing, nil, nil
	}

	existing := &v1alpha1.ExistingAddresses{
		Addresses: addressRefs(publicIPsOf(agent.nodes)),
		Tags:      map[string]string{kubeipPoolTag: agent.pool},
	}
	p.caveat("Pool %s lists the IPs that kubeip's nodes show today. Remove any that is not an Elastic IP. To give it "+
		"another address, tag that %s=%[1]s.", agent.pool, kubeipPoolTag)
	if len(filters) == 0 {
		p.caveat("kubeip took any free address in the region. Pool %s takes only those that you tag.", agent.pool)
		return existing, nil, nil
	}
	return existing, []Step{tagStep(agent, filters)}, nil
}

func publicIPsOf(nodes []corev1.Node) (ips []string) {
	for _, node := range nodes {
		for _, address := range node.Status.Addresses {
			ip, err := netip.ParseAddr(address.Address)
			if address.Type == corev1.NodeExternalIP && err == nil && ip.Is4() {
				ips = append(ips, address.Address)
			}
		}
	}
	return ips
}

// tagStep lets EC2 itself apply the filters.
func tagStep(agent kubeipAgent, filters ec2Filters) Step {
	ec2 := "aws ec2"
	if agent.settings.region != "" {
		ec2 = "aws --region " + quoted(agent.settings.region) + " ec2"
	}
	var arguments []string
	for _, name := range slices.Sorted(maps.Keys(filters)) {
		arguments = append(arguments, quoted("Name="+name+",Values="+strings.Join(filters[name], ",")))
	}
	find := fmt.Sprintf("%s describe-addresses --filters %s --query 'Addresses[].AllocationId' --output text",
		ec2, strings.Join(arguments, " "))
	tag := fmt.Sprintf("%s create-tags --tags Key=%s,Value=%s --resources $(%s)", ec2, kubeipPoolTag, agent.pool, find)
	return Step{
		Text:     "Tag the addresses that kubeip's filters select, since pool " + agent.pool + " cannot express them.",
		Commands: []string{tag},
	}
}
