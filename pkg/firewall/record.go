package firewall

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/prose"
)

const (
	maxHistory = 20
	// listedRules keeps a message readable.
	listedRules = 3
)

// Creates reports whether a step makes something that would be left behind if nobody knew of the call.
func (s Step) Creates() bool {
	return s.Action == v1alpha1.FirewallCreateGroup || s.Action == v1alpha1.FirewallAddRules ||
		s.Action == v1alpha1.FirewallCreateVPCRule
}

// MayClose reports whether a step may close the ports of a node because it holds no selected address.
func (s Step) MayClose() bool {
	return s.Action == v1alpha1.FirewallDetach || s.Action == v1alpha1.FirewallUpdateVPCRule ||
		s.Action == v1alpha1.FirewallDeleteVPCRule
}

// Intend returns the status that must be saved before the steps are taken.
func Intend(
	status v1alpha1.ExternalIPFirewallStatus, steps []Step, now time.Time,
) v1alpha1.ExternalIPFirewallStatus {
	status, at := *status.DeepCopy(), new(metav1.NewMicroTime(now))
	for _, step := range steps {
		if step.Creates() {
			status.SentAt = at
		}
		for i := range status.Nodes {
			if step.Action == v1alpha1.FirewallAttach && status.Nodes[i].InterfaceID == step.InterfaceID {
				status.Nodes[i].AttachedAt = at
			}
		}
	}
	return status
}

// Change returns the entry in the history for a step that the cloud has accepted.
func (s Step) Change(now time.Time) v1alpha1.FirewallChange {
	return v1alpha1.FirewallChange{At: metav1.NewMicroTime(now), Action: s.Action, NodeName: s.Node, Detail: s.detail()}
}

// WithHistory returns a status with more changes in its history, less the oldest.
func WithHistory(
	status v1alpha1.ExternalIPFirewallStatus, changes []v1alpha1.FirewallChange,
) v1alpha1.ExternalIPFirewallStatus {
	history := slices.Concat(status.History, changes)
	status.History = history[max(len(history)-maxHistory, 0):]
	return status
}

// detail names what a step concerns.
func (s Step) detail() string {
	if destinations := s.Group.Destinations; len(destinations) > 0 && s.Action != v1alpha1.FirewallDeleteVPCRule {
		return s.Group.ID + " for " + prose.List(destinations, listedRules)
	}
	var rules []string
	for _, rule := range s.Rules {
		rules = append(rules, rule.String())
	}
	return cmp.Or(prose.List(rules, listedRules), s.InterfaceID, s.Group.ID, s.Group.Name)
}

// progress says that a step is being taken.
func (s Step) progress() string {
	place := s.InterfaceID
	if s.Node != "" {
		place = "node " + s.Node
	}
	return map[v1alpha1.FirewallAction]string{
		v1alpha1.FirewallCreateGroup:  "creating the security group " + s.Group.Name,
		v1alpha1.FirewallDeleteGroup:  "deleting " + s.Group.ID,
		v1alpha1.FirewallAddRules:     "adding " + s.detail() + " to " + s.Group.ID,
		v1alpha1.FirewallRemoveRules:  "removing " + s.detail() + " from " + s.Group.ID,
		v1alpha1.FirewallDescribeRule: "changing the description of " + s.detail() + " in " + s.Group.ID,
		v1alpha1.FirewallAttach:       "attaching " + s.Group.ID + " to " + place,
		v1alpha1.FirewallDetach:       "detaching " + s.Group.ID + " from " + place,

		v1alpha1.FirewallCreateVPCRule: "creating the VPC rule " + s.Group.ID,
		v1alpha1.FirewallUpdateVPCRule: "updating the VPC rule " + s.Group.ID,
		v1alpha1.FirewallDeleteVPCRule: "deleting the VPC rule " + s.Group.ID,
	}[s.Action]
}
