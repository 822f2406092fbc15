package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/firewall"
	"externalip.dev/operator/pkg/problems"
)

// Firewall is one line about a firewall.
type Firewall struct {
	Name    string          `json:"name"`
	GroupID string          `json:"groupID"`
	Nodes   int32           `json:"nodeCount"`
	Reason  v1alpha1.Reason `json:"reason"`
}

// FirewallChange is an entry of a firewall's history.
type FirewallChange struct {
	Firewall                string `json:"firewall"`
	v1alpha1.FirewallChange `json:",inline"`
}

// readFirewalls finds none where the CRD is absent, or the user may not list them.
func readFirewalls(ctx context.Context, reader client.Reader, into *v1alpha1.ExternalIPFirewallList) error {
	if err := reader.List(ctx, into); !meta.IsNoMatchError(err) && !apierrors.IsForbidden(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}

// firewall returns nil if there is no such firewall.
func (s *Snapshot) firewall(name string) *v1alpha1.ExternalIPFirewall {
	at := slices.IndexFunc(s.firewalls, func(fw v1alpha1.ExternalIPFirewall) bool { return fw.Name == name })
	if at < 0 {
		return nil
	}
	return &s.firewalls[at]
}

// firewallProblem says why a firewall is not Ready, if that is so.
func firewallProblem(fw *v1alpha1.ExternalIPFirewall) problems.Problem {
	conditions := fw.Status.Conditions
	switch {
	case fw.Spec.Paused:
		return problems.Because(v1alpha1.ReasonPaused, "the operator changes nothing for it").
			WithRemedy("unset spec.paused of firewall " + fw.Name)
	case fw.Status.ObservedGeneration != fw.Generation:
		return unseen(fw, conditions, fw.Status.Remedy)
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady):
		return problems.Problem{}
	}
	return storedProblem(conditions, v1alpha1.ConditionReady, fw.Status.Remedy)
}

func (s *Snapshot) explainFirewall(e *Explanation, fw *v1alpha1.ExternalIPFirewall) {
	subject := "firewall " + fw.Name
	ready := storedProblem(fw.Status.Conditions, v1alpha1.ConditionReady, fw.Status.Remedy)
	if problem := firewallProblem(fw); problem.Message != "" {
		e.addProblem(subject, problem)
	} else {
		e.addOK(subject, fmt.Sprintf("%s (nodes: %d)", ready.Message, fw.Status.NodeCount))
	}
	closed := slices.DeleteFunc(slices.Clone(fw.Status.Nodes), func(node v1alpha1.FirewallNode) bool {
		return node.Open || node.Leaving
	})
	for _, node := range closed[:min(len(closed), shownProblems)] {
		e.addProblem("node "+cmp.Or(node.Name, node.InstanceID), problems.Because("", "its ports are not open"))
	}
	e.addRest("nodes", len(closed), "status.nodes")
}

// explainPorts adds a link for each firewall that selects an address which is on a node.
func (s *Snapshot) explainPorts(e *Explanation, ip *v1alpha1.ExternalIP) {
	for i := range s.firewalls {
		fw := &s.firewalls[i]
		if ip.Status.NodeName == "" || !firewall.Concerns(fw, ip) {
			continue
		}
		subject, problem := "firewall "+fw.Name, firewallProblem(fw)
		switch {
		case !fw.Spec.Paused && firewall.OpenOn(fw, ip.Status.InstanceID):
			e.addOK(subject, "its ports are open on node "+ip.Status.NodeName+", through "+fw.Status.GroupID)
		case problem.Message == "":
			e.addProblem(subject, problems.Because(v1alpha1.ReasonPortsPending,
				"its ports are not open on node "+ip.Status.NodeName+" yet"))
		default:
			e.addProblem(subject, problem)
		}
	}
}

func (s *Snapshot) addFirewalls(status *Status) {
	for _, fw := range s.firewalls {
		status.Firewalls = append(status.Firewalls,
			Firewall{fw.Name, fw.Status.GroupID, fw.Status.NodeCount, headline(fw.Status.Conditions)})
	}
	status.OrphanGroups = s.orphanGroups
}

func (s *Status) printFirewalls(to io.Writer) {
	section(to, "FIREWALL\tGROUP\tNODES\tREASON", s.Firewalls, func(fw Firewall) []string {
		return []string{fw.Name, fw.GroupID, fmt.Sprint(fw.Nodes), string(fw.Reason)}
	})
	section(to, "GROUP WITHOUT FIREWALL\tTAGGED FOR", s.OrphanGroups, func(group report.Group) []string {
		return []string{group.ID, group.Firewall}
	})
}

// firewallChanges returns the matching entries of all firewalls' histories, oldest first.
func (s *Snapshot) firewallChanges(matches func(FirewallChange) bool) (found []FirewallChange) {
	for _, fw := range s.firewalls {
		for _, entry := range fw.Status.History {
			if change := (FirewallChange{fw.Name, entry}); matches(change) {
				found = append(found, change)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b FirewallChange) int { return a.At.Compare(b.At.Time) })
	return found
}

func (s *Snapshot) firewallHistory(name string) (*History, error) {
	if s.firewall(name) == nil {
		return nil, fmt.Errorf("there is no firewall %q; for a deleted one, see the operator's log", name)
	}
	changes := s.firewallChanges(func(change FirewallChange) bool { return change.Firewall == name })
	return &History{Leaderless: s.leaderless(), Bindings: []Binding{}, Changes: changes, ofFirewall: true}, nil
}

func (h *History) printChanges(to io.Writer) {
	section(to, "FIREWALL\tAT\tACTION\tNODE\tDETAIL", h.Changes, func(c FirewallChange) []string {
		return []string{c.Firewall, timestamp(&c.At), string(c.Action), c.NodeName, c.Detail}
	})
	if h.ofFirewall && len(h.Changes) == 0 {
		fmt.Fprintln(to, "No change is recorded.")
	}
}
