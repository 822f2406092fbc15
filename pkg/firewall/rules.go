package firewall

import (
	"cmp"
	"slices"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// mark starts the description of each of the firewall's rules in an existing group. Not every cloud can tag a rule.
func (d *decider) mark() string {
	if d.ownsGroup() {
		return ""
	}
	return "externalip:" + d.digest()
}

// wantedRules has one rule for each source range. Of two that are the same, the first gives the description.
func (d *decider) wantedRules() (rules []provider.Rule) {
	for _, ingress := range d.Firewall.Spec.Ingress {
		for _, source := range ingress.SourceRanges {
			traffic := provider.Traffic{
				Protocol: ingress.Protocol, Peer: string(source),
				FromPort: cmp.Or(ingress.Port, provider.NoPort),
				ToPort:   cmp.Or(ingress.EndPort, ingress.Port, provider.NoPort),
			}
			if indexOf(rules, traffic) < 0 {
				description := strings.TrimSpace(d.mark() + " " + ingress.Description)
				rules = append(rules, provider.Rule{Traffic: traffic, Description: description})
			}
		}
	}
	return rules
}

// withoutWidened leaves out the rules that the cloud would open to everybody, and says so.
func (d *decider) withoutWidened(rules []provider.Rule) ([]provider.Rule, problems.Problem) {
	widened := func(rule provider.Rule) bool {
		return d.WidensZeroRanges && strings.HasPrefix(rule.Peer, "0.0.0.0/") && rule.Peer != "0.0.0.0/0"
	}
	at := slices.IndexFunc(rules, widened)
	if at < 0 {
		return rules, problems.Problem{}
	}
	refusal := problems.Because(v1alpha1.ReasonInvalidSpec,
		"the source range "+rules[at].Peer+" is left out, because this cloud would take it for 0.0.0.0/0").
		WithRemedy("list only ranges that begin above 0.0.0.0, or 0.0.0.0/0 to admit everybody")
	return slices.DeleteFunc(rules, widened), refusal
}

func indexOf(rules []provider.Rule, traffic provider.Traffic) int {
	return slices.IndexFunc(rules, func(rule provider.Rule) bool { return rule.Traffic == traffic })
}

// ruleDiff is how a group differs from a spec.
type ruleDiff struct {
	missing, egress, denials, surplus, misdescribed []provider.Rule
}

func (diff ruleDiff) letsAllIn() bool { return len(diff.missing) == 0 && len(diff.denials) == 0 }

// diff counts somebody else's rule for the same traffic as present, and never as one to change.
func (d *decider) diff(group provider.Group, wanted []provider.Rule) (diff ruleDiff) {
	for _, rule := range wanted {
		if indexOf(group.Rules, rule.Traffic) < 0 {
			diff.missing = append(diff.missing, rule)
		}
	}
	mark := d.mark()
	for _, rule := range group.Rules {
		if !strings.HasPrefix(rule.Description, mark) {
			continue
		}
		at := indexOf(wanted, rule.Traffic)
		switch {
		case rule.Egress:
			diff.egress = append(diff.egress, rule)
		case rule.Deny:
			diff.denials = append(diff.denials, rule)
		case at < 0:
			diff.surplus = append(diff.surplus, rule)
		case rule.Description != wanted[at].Description:
			rule.Description = wanted[at].Description
			diff.misdescribed = append(diff.misdescribed, rule)
		}
	}
	return diff
}

// syncRules wants one change at a time, and adds before it removes if the old and the new rules fit together.
func (d *decider) syncRules(group inventory.GroupObservation, diff ruleDiff) {
	switch {
	case group.Settling:
		d.awaitRead(group.ID)
	case len(diff.egress) > 0:
		d.want(groupStep(v1alpha1.FirewallRemoveRules, group.Group, diff.egress...))
	case len(diff.denials) > 0:
		d.want(groupStep(v1alpha1.FirewallRemoveRules, group.Group, diff.denials...))
	case len(diff.missing) > 0:
		add := groupStep(v1alpha1.FirewallAddRules, group.Group, diff.missing...)
		add.Occupancy = len(group.Rules)
		d.want(add)
		if d.Delays.lacksRoom(add) && len(diff.surplus) > 0 {
			d.want(groupStep(v1alpha1.FirewallRemoveRules, group.Group, diff.surplus...))
		}
	case len(diff.surplus) > 0:
		d.want(groupStep(v1alpha1.FirewallRemoveRules, group.Group, diff.surplus...))
	case len(diff.misdescribed) > 0:
		d.want(groupStep(v1alpha1.FirewallDescribeRule, group.Group, diff.misdescribed[0]))
	}
}

// safeToAttach reports whether a group is known to let nothing out. A read that shows no rule at all may be too
// early to show the egress rule that AWS gives a new group.
func safeToAttach(group provider.Group) bool {
	isEgress := func(rule provider.Rule) bool { return rule.Egress }
	return len(group.Rules) > 0 && !slices.ContainsFunc(group.Rules, isEgress)
}
