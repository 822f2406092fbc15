package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
)

const (
	kubestaticRules = "firewallrules." + kubestaticGroup
	// memberLabel stands for a member's name, which the pool only chooses when it adopts the address.
	memberLabel = kubestaticGroup + "/address"

	// The limits of an ExternalIPFirewall.
	maxRules       = 100
	maxDescription = 75
	maxPort        = 65535
)

var (
	kubestaticProtocols = map[string]v1alpha1.Protocol{
		"tcp": v1alpha1.ProtocolTCP, "6": v1alpha1.ProtocolTCP, "udp": v1alpha1.ProtocolUDP, "17": v1alpha1.ProtocolUDP,
		"icmp": v1alpha1.ProtocolICMP, "1": v1alpha1.ProtocolICMP,
	}
	refusedInDescription = regexp.MustCompile(`[^-A-Za-z0-9 ._:/()#,@\[\]+=&;{}!$*]`)
)

// kubestaticRuleSpec is what a FirewallRule has beside its node.
type kubestaticRuleSpec struct {
	PublicIPAddress, Description, Direction, Protocol string
	FromPort                                          int32
	ToPort                                            *int32
	IPRanges                                          []struct{ CIDR string }
}

// ingress converts a rule exactly, or says why it cannot.
func (s kubestaticRuleSpec) ingress() (rule v1alpha1.IngressRule, _ error) {
	rule.Protocol = kubestaticProtocols[strings.ToLower(s.Protocol)]
	from, to := max(s.FromPort, 1), ptr.Deref(s.ToPort, s.FromPort)
	switch {
	case s.Direction != "Ingress":
		return rule, errors.New("a firewall has only ingress rules")
	case rule.Protocol == "":
		return rule, fmt.Errorf("its protocol %q is not TCP, UDP or ICMP", s.Protocol)
	case rule.Protocol == v1alpha1.ProtocolICMP && s.FromPort != -1:
		return rule, errors.New("it allows one type of ICMP, and a firewall allows all or none")
	case rule.Protocol == v1alpha1.ProtocolICMP:
		rule.Port, rule.EndPort = 0, 0
	case to < from || to > maxPort:
		return rule, fmt.Errorf("its ports %d to %d are not a valid range", s.FromPort, to)
	case to > from:
		rule.Port, rule.EndPort = from, to
	default:
		rule.Port = from
	}
	for _, source := range s.IPRanges {
		prefix, err := netip.ParsePrefix(source.CIDR)
		if err != nil || !prefix.Addr().Is4() {
			return rule, fmt.Errorf("%q is not an IPv4 CIDR", source.CIDR)
		}
		rule.SourceRanges = append(rule.SourceRanges, v1alpha1.CIDR(prefix.Masked().String()))
	}
	if len(rule.SourceRanges) == 0 {
		return rule, errors.New("it has no ipRanges")
	}
	description := refusedInDescription.ReplaceAllString(s.Description, "_")
	rule.Description = description[:min(len(description), maxDescription)]
	return rule, nil
}

// convertFirewallRules adds one firewall for each address that has rules, so that no port opens on another node. It
// returns the steps that follow the adoption of the addresses.
func (p *Plan) convertFirewallRules(ips, rules []kubestaticObject) []Step {
	var (
		converted         []string
		groups, keptGroup = sets.New[string](), sets.New[string]()
		ingress           = make([][]v1alpha1.IngressRule, len(ips))
	)
	for _, rule := range rules {
		at := slices.IndexFunc(ips, rule.isFor)
		entry, err := rule.Spec.ingress()
		if err == nil {
			switch {
			case rule.Spec.DisableReconciliation:
				err = errors.New("it has disableReconciliation")
			case at < 0:
				err = errors.New("its node or IP has no ExternalIP")
			case countRules(ingress[at])+len(entry.SourceRanges) > maxRules:
				err = fmt.Errorf("its address would have more than %d rules", maxRules)
			}
		}
		group := rule.Status.FirewallRuleID
		if err != nil {
			keptGroup.Insert(group)
			p.caveat("FirewallRule %s (security group %s) is not converted, because %s. Its group stays on the "+
				"node, and no longer follows an address. Add the rule to a group in the nodes' launch template.",
				rule.Metadata.Name, cmp.Or(group, "unknown"), err)
			continue
		}
		ingress[at], converted = append(ingress[at], entry), append(converted, rule.Metadata.Name)
		groups.Insert(group)
	}
	if len(converted) == 0 {
		return nil
	}
	open := Step{Text: "Wait until the new firewalls have opened their ports beside kubestatic's. The operator needs " +
		"the IAM statements for firewalls. For a node that Karpenter manages, kubectl get extipfw -o wide names " +
		"the group to add to its EC2NodeClass. Do not go on until this step succeeds."}
	for i, ip := range ips {
		if len(ingress[i]) > 0 {
			open.Commands = append(open.Commands, p.addFirewall(ip, ingress[i])...)
		}
	}
	return []Step{open, removeRulesStep(converted, sets.List(groups.Difference(keptGroup).Delete("")))}
}

// isFor reports whether a FirewallRule is about the address of an ExternalIP. As in kubestatic, its IP wins.
func (rule kubestaticObject) isFor(ip kubestaticObject) bool {
	if rule.Spec.PublicIPAddress != "" {
		return rule.Spec.PublicIPAddress == ip.Status.PublicIPAddress
	}
	hasAddress := ip.Status.AddressID != "" || ip.Status.PublicIPAddress != ""
	return hasAddress && rule.Spec.NodeName != "" && rule.Spec.NodeName == ip.Spec.NodeName
}

func countRules(ingress []v1alpha1.IngressRule) (count int) {
	for _, entry := range ingress {
		count += len(entry.SourceRanges)
	}
	return count
}

// addFirewall returns the commands after which the firewall's ports are open.
func (p *Plan) addFirewall(ip kubestaticObject, ingress []v1alpha1.IngressRule) (commands []string) {
	address, field := ip.Status.AddressID, "addressID"
	if address == "" {
		address, field = ip.Status.PublicIPAddress, "publicIPAddress"
	}
	name, selector := "kubestatic-"+address, map[string]string{memberLabel: address}
	if at := slices.IndexFunc(p.Manifests.ExternalIPs, func(m manifest[v1alpha1.ExternalIPSpec]) bool {
		return string(m.Spec.Existing.Address) == address
	}); at >= 0 {
		name = p.Manifests.ExternalIPs[at].Metadata.Name
		selector = map[string]string{v1alpha1.SelectorKeyName: name}
	} else {
		member := fmt.Sprintf(`jsonpath={.items[?(@.status.%s==%q)].metadata.name}`, field, address)
		commands = append(commands, fmt.Sprintf(
			`kubectl label --overwrite externalips.externalip.dev "$(kubectl get externalips.externalip.dev -o %s)" %s`,
			quoted(member), quoted(memberLabel+"="+address)))
	}
	spec := v1alpha1.ExternalIPFirewallSpec{
		ExternalIPSelector: metav1.LabelSelector{MatchLabels: selector}, Ingress: ingress,
	}
	p.Manifests.Firewalls = append(p.Manifests.Firewalls, newManifest("ExternalIPFirewall", name, spec))
	until := "condition=Ready"
	if ip.Spec.NodeName != "" {
		until = quoted("jsonpath={.status.nodeCount}=1")
	}
	return append(commands,
		"kubectl wait externalipfirewalls.externalip.dev --timeout=5m --for="+until+" "+quoted(name))
}

func removeRulesStep(rules, groups []string) Step {
	names := kubestaticRules + " " + strings.Join(rules, " ")
	step := Step{Text: "Remove the FirewallRules that were converted.", Commands: []string{
		"kubectl get " + names + " -o yaml > kubestatic-rules-backup.yaml",
		"kubectl patch " + names + ` --type=merge -p '{"metadata":{"finalizers":null}}'`,
		"kubectl delete " + names,
	}}
	if len(groups) > 0 {
		step.Text += " Then use the AWS console to detach and delete these security groups of kubestatic: " +
			strings.Join(groups, ", ") + "."
	}
	return step
}
