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
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// A firewall has one VPC rule for each set of sources, in each network that has a holder. It has none while there is
// no holder, since a rule with no destination applies to the whole network.

// overdueOperation, times Timing.Overdue, is how long a change to a rule may take before it counts as hanging.
const overdueOperation = 2

// vpcRules is the part of a decision for a cloud that has those.
type vpcRules struct{ *decider }

// prefix starts the name of each of the firewall's rules, and is what makes a rule the firewall's.
func (d vpcRules) prefix() string {
	return fmt.Sprintf("externalip-%.30s-%s", strings.ReplaceAll(d.Firewall.Name, ".", "-"), d.digest())
}

func (d vpcRules) sync() {
	d.Status.GroupID = d.prefix()
	present := maps.Clone(d.Cloud.Groups)
	maps.DeleteFunc(present, func(name string, _ inventory.GroupObservation) bool {
		return !strings.HasPrefix(name, d.Status.GroupID+"-")
	})
	d.settleSentCall(slices.ContainsFunc(slices.Collect(maps.Values(present)), isChanging))

	// An edit adds before it removes. If the quota leaves no room for that, only what the spec still allows stays open.
	wanted, rules := d.wanted(present), d.wantedRules()
	added, noRoom := true, false
	for name, rule := range wanted {
		added = added && d.admitsAll(present[name], rule)
		noRoom = noRoom || isQuota(present[name].Progress.Err) ||
			d.Delays.lacksRoom(groupStep(v1alpha1.FirewallCreateVPCRule, rule))
	}
	mayStay := func(old []provider.Rule) bool {
		return !noRoom || !slices.ContainsFunc(old, func(r provider.Rule) bool { return indexOf(rules, r.Traffic) < 0 })
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		rule := wanted[name]
		if !added {
			rule.Rules = withOldPorts(rule.Rules, present[name].Rules, mayStay)
		}
		d.save(present[name], rule)
	}
	complete, holders := len(d.problems) == 0, destinationsOf(wanted)
	for _, name := range slices.Sorted(maps.Keys(present)) {
		if _, stays := wanted[name]; !stays {
			d.retire(present[name], holders, !complete && mayStay(present[name].Rules))
		}
	}
	d.reportHolders(wanted, present)
	if d.deleting {
		d.finishDeletion()
	}
}

func (d vpcRules) admitsAll(rule inventory.GroupObservation, wanted provider.Group) bool {
	return !rule.Altered && len(d.diff(rule.Group, wanted.Rules).missing) == 0
}

// withOldPorts adds to the traffic of a VPC rule the ports that are leaving it, perhaps for another.
func withOldPorts(wanted, old []provider.Rule, mayStay func([]provider.Rule) bool) []provider.Rule {
	all := slices.Clone(wanted)
	for _, leaving := range old {
		var fromEachSource []provider.Rule
		for _, rule := range wanted {
			rule.Protocol, rule.FromPort, rule.ToPort = leaving.Protocol, leaving.FromPort, leaving.ToPort
			if indexOf(all, rule.Traffic) < 0 && indexOf(fromEachSource, rule.Traffic) < 0 {
				fromEachSource = append(fromEachSource, rule)
			}
		}
		if mayStay(fromEachSource) {
			all = append(all, fromEachSource...)
		}
	}
	return all
}

// retire deletes a rule that is not wanted. While it stands in for others, it only loses the IPs that no
// longer hold an address.
func (d vpcRules) retire(rule inventory.GroupObservation, holders sets.Set[string], standsIn bool) {
	kept := sets.List(sets.New(rule.Destinations...).Intersection(holders))
	switch {
	case isChanging(rule):
		d.await(rule)
	case !rule.Exists || rule.Absent:
	case !standsIn || len(kept) == 0 || len(rule.Rules) == 0:
		d.wantAfter(rule.Progress, groupStep(v1alpha1.FirewallDeleteVPCRule, rule.Group))
	case len(kept) < len(rule.Destinations):
		narrowed := rule.Group
		narrowed.Tags, narrowed.VPCRule = d.tags(), provider.VPCRule{Destinations: kept}
		d.wantAfter(rule.Progress, groupStep(v1alpha1.FirewallUpdateVPCRule, narrowed))
	}
}

func (d vpcRules) save(rule inventory.GroupObservation, wanted provider.Group) {
	if isChanging(rule) {
		d.await(rule)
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
func (d vpcRules) holdersByNetwork(present map[string]inventory.GroupObservation) map[string][]string {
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
		has := sets.New(rule.Destinations...)
		for _, ip := range undecided {
			if has.Has(destinationOf(ip)) {
				holders[rule.Network] = append(holders[rule.Network], destinationOf(ip))
			}
		}
	}
	return holders
}

func (d vpcRules) tags() map[string]string {
	return map[string]string{v1alpha1.TagCluster: d.ClusterID, v1alpha1.TagFirewall: d.Firewall.Name}
}

// wanted returns them by name. Of the entries in one rule, the first gives the description.
func (d vpcRules) wanted(present map[string]inventory.GroupObservation) map[string]provider.Group {
	portsOf := func(traffic provider.Traffic) provider.Traffic {
		traffic.Peer = ""
		return traffic
	}
	rules, sources := d.wantedRules(), map[provider.Traffic]sets.Set[string]{}
	for _, rule := range rules {
		sources[portsOf(rule.Traffic)] = sources[portsOf(rule.Traffic)].Union(sets.New(rule.Peer))
	}
	wanted := map[string]provider.Group{}
	for network, holders := range d.holdersByNetwork(present) {
		destinations := sets.List(sets.New(holders...))
		for _, rule := range rules {
			sum := sha256.Sum256(fmt.Appendln(nil, network, sets.List(sources[portsOf(rule.Traffic)])))
			name := fmt.Sprintf("%s-%x", d.Status.GroupID, sum[:4])
			group := wanted[name]
			if len(group.Rules) > 0 {
				rule.Description = group.Rules[0].Description
			}
			wanted[name] = provider.Group{
				ID: name, Name: name, Network: network, Tags: d.tags(), Rules: append(group.Rules, rule),
				VPCRule: provider.VPCRule{Destinations: destinations},
			}
		}
	}
	return wanted
}

// await asks for a read of a rule on which the cloud is still at work.
func (d vpcRules) await(rule inventory.GroupObservation) {
	if rule.Progress.Err != nil {
		d.note(explainOperation(rule.ID, rule.Progress.Err)) // So that the reason does not flicker with each retry.
	}
	limit := overdueOperation * d.Timing.Overdue
	if rule.Progress.Running() && d.Now.Sub(rule.Progress.BeganAt) > limit {
		d.note(problems.Because(v1alpha1.ReasonPortsPending, "the cloud is changing the VPC rule "+rule.ID).
			WithRemedy("look at the cloud's status page, and at its operations on that rule").Overdue(limit))
	}
	d.awaitRead(rule.ID)
}

// wantAfter is want for a rule whose last operation may have failed.
func (d vpcRules) wantAfter(last provider.Progress, step Step) {
	if last.Err != nil {
		d.note(explainOperation(step.Group.ID, last.Err))
		if due := last.EndedAt.Add(backoff.For(last.Err, d.Timing).Delay(1)); d.Now.Before(due) {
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
func (d vpcRules) reportHolders(wanted map[string]provider.Group, present map[string]inventory.GroupObservation) {
	d.Status.Nodes, d.Status.NodeCount = nil, 0
	openIn := map[string]sets.Set[string]{}
	for name, rule := range wanted {
		admitted := sets.New[string]()
		if d.admitsAll(present[name], rule) {
			admitted.Insert(present[name].Destinations...)
		}
		if others, found := openIn[rule.Network]; found {
			admitted = admitted.Intersection(others)
		}
		openIn[rule.Network] = admitted
	}
	for _, target := range d.Targets {
		node := d.Nodes[target.InstanceID]
		if node.Name == "" || target.PrivateIP == "" {
			continue
		}
		open := openIn[target.Network].Has(destinationOf(target.PrivateIP))
		d.Status.Nodes = append(d.Status.Nodes, v1alpha1.FirewallNode{
			Name: node.Name, InstanceID: target.InstanceID, InterfaceID: target.InterfaceID, Open: open,
		})
		if open {
			d.Status.NodeCount++
		}
	}
}
