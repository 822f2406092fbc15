package firewall

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// A firewall has one VPC rule for each range of ports, in each network that has a holder. It has none while there is
// no holder, since a rule with no destination applies to the whole network.

// vpcRulePrefix starts the name of each of the firewall's rules, and is what makes a rule the firewall's.
func (d *decider) vpcRulePrefix() string {
	return fmt.Sprintf("externalip-%.30s-%s", strings.ReplaceAll(d.Firewall.Name, ".", "-"), d.digest())
}

func (d *decider) syncVPCRules() {
	d.Status.GroupID = d.vpcRulePrefix()
	present := maps.Clone(d.Cloud.Groups)
	maps.DeleteFunc(present, func(name string, _ inventory.GroupObservation) bool {
		return !strings.HasPrefix(name, d.Status.GroupID+"-")
	})
	d.settleSentCall(slices.ContainsFunc(slices.Collect(maps.Values(present)), isChanging))

	wanted := d.wantedVPCRules(present)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		d.saveVPCRule(present[name], wanted[name])
	}
	// An edit adds before it removes, unless that would leave ports open on an IP that has lost its address.
	complete, holders := len(d.problems) == 0, destinationsOf(wanted)
	for _, name := range slices.Sorted(maps.Keys(present)) {
		if _, stays := wanted[name]; stays {
			continue
		}
		rule := present[name]
		onlyHolders := len(rule.Destinations) > 0 && holders.HasAll(rule.Destinations...)
		switch {
		case isChanging(rule):
			d.awaitVPCRule(rule)
		case rule.Exists && !rule.Absent && (complete || !onlyHolders):
			d.wantAfter(rule.Progress, groupStep(v1alpha1.FirewallDeleteVPCRule, rule.Group))
		}
	}
	d.reportHolders(wanted, present)
	if d.deleting {
		d.finishDeletion()
	}
}

func (d *decider) saveVPCRule(rule inventory.GroupObservation, wanted provider.Group) {
	if isChanging(rule) {
		d.awaitVPCRule(rule)
		return
	}
	if rule.SameVPCRule(wanted) {
		return
	}
	action := v1alpha1.FirewallCreateVPCRule
	if rule.Exists && !rule.Absent {
		action = v1alpha1.FirewallUpdateVPCRule
	}
	d.wantAfter(rule.Progress, groupStep(action, wanted))
}

func isChanging(rule inventory.GroupObservation) bool {
	return rule.Settling || rule.Progress.Running()
}

func destinationOf(privateIP string) string { return privateIP + "/32" }

func destinationsOf(rules map[string]provider.Group) sets.Set[string] {
	all := sets.New[string]()
	for _, rule := range rules {
		all.Insert(rule.Destinations...)
	}
	return all
}

// holdersByNetwork returns the destinations that the rules are to have.
func (d *decider) holdersByNetwork(present map[string]inventory.GroupObservation) map[string][]string {
	holders := map[string][]string{}
	// These stay in the rules if they are there, and are never added.
	undecided := slices.Clone(d.AwaitingObject)
	for _, target := range d.Targets {
		switch {
		case target.PrivateIP == "":
			continue
		case d.Nodes[target.InstanceID].Name == "": // It may be anybody's instance, or a node that registers again.
			undecided = append(undecided, target.PrivateIP)
		default:
			holders[target.Network] = append(holders[target.Network], destinationOf(target.PrivateIP))
		}
	}
	for _, rule := range present {
		for _, ip := range undecided {
			if slices.Contains(rule.Destinations, destinationOf(ip)) {
				holders[rule.Network] = append(holders[rule.Network], destinationOf(ip))
			}
		}
	}
	return holders
}

// wantedVPCRules returns them by name. Of the entries for the same ports, the first gives the description.
func (d *decider) wantedVPCRules(present map[string]inventory.GroupObservation) map[string]provider.Group {
	wanted := map[string]provider.Group{}
	tags := map[string]string{v1alpha1.TagCluster: d.ClusterID, v1alpha1.TagFirewall: d.Firewall.Name}
	for network, holders := range d.holdersByNetwork(present) {
		destinations := sets.List(sets.New(holders...))
		for _, rule := range d.wantedRules() {
			sum := sha256.Sum256(fmt.Appendln(nil, network, rule.Protocol, rule.FromPort, rule.ToPort))
			name := fmt.Sprintf("%s-%x", d.Status.GroupID, sum[:4])
			group := wanted[name]
			if len(group.Rules) > 0 {
				rule.Description = group.Rules[0].Description
			}
			wanted[name] = provider.Group{
				ID: name, Name: name, Network: network, Tags: tags, Rules: append(group.Rules, rule),
				VPCRule: provider.VPCRule{Destinations: destinations},
			}
		}
	}
	return wanted
}

// awaitVPCRule asks for a read of a rule on which the cloud is still at work.
func (d *decider) awaitVPCRule(rule inventory.GroupObservation) {
	if rule.Progress.Err != nil {
		d.note(explainOperation(rule.ID, rule.Progress.Err)) // So that the reason does not flicker with each retry.
	}
	d.awaitRead(rule.ID)
}

// wantAfter is want for a rule whose last operation may have failed.
func (d *decider) wantAfter(last provider.Progress, step Step) {
	if last.Err != nil {
		d.note(explainOperation(step.Group.ID, last.Err))
		if due := last.EndedAt.Add(RetryAfter(last.Err, 1, d.Timing)); d.Now.Before(due) {
			d.Recheck = timing.Earliest(d.Recheck, due)
			return
		}
	}
	d.want(step)
}

func explainOperation(name string, err error) problems.Problem {
	problem := groupStep(v1alpha1.FirewallCreateVPCRule, provider.Group{}).explain(err)
	return problem.WithCause("changing the VPC rule " + name + ": " + err.Error())
}

// reportHolders counts a node as open once every rule for its network lets in all that is wanted, and names it.
func (d *decider) reportHolders(wanted map[string]provider.Group, present map[string]inventory.GroupObservation) {
	d.Status.Nodes, d.Status.NodeCount = nil, 0
	for _, target := range d.Targets {
		node := d.Nodes[target.InstanceID]
		if node.Name == "" || target.PrivateIP == "" {
			continue
		}
		open := true
		for name, rule := range wanted {
			has := present[name]
			open = open && (rule.Network != target.Network || !has.Altered &&
				slices.Contains(has.Destinations, destinationOf(target.PrivateIP)) &&
				len(d.diff(has.Group, rule.Rules).missing) == 0)
		}
		d.Status.Nodes = append(d.Status.Nodes, v1alpha1.FirewallNode{
			Name: node.Name, InstanceID: target.InstanceID, InterfaceID: target.InterfaceID, Open: open,
		})
		if open {
			d.Status.NodeCount++
		}
	}
}

func (d *decider) vpcRulesInPlace() problems.Problem {
	if d.Selected == 0 {
		return problems.Because(v1alpha1.ReasonNothingSelected, "no ExternalIP matches spec.externalIPSelector").
			WithRemedy(checkSelector)
	}
	return problems.Because(v1alpha1.ReasonPortsOpen,
		"every node that holds a selected address is in the VPC rules whose names start with "+d.Status.GroupID)
}
