// Package diagnose answers, from the cluster alone, what the operator is doing and why.
package diagnose

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
)

// Snapshot is the cluster at one moment.
type Snapshot struct {
	now    time.Time
	ips    []v1alpha1.ExternalIP
	pools  []v1alpha1.ExternalIPPool
	claims []v1alpha1.ExternalIPClaim
	nodes  []corev1.Node
	// nodeIndex has the places of the nodes by name. It is made when it is first needed.
	nodeIndex map[string]int
	demand    poolplan.Demand
	// withoutObject are the addresses that the operator reports as having no object.
	withoutObject []report.Entry
	unlisted      report.Unlisted
	// events has the latest of our Events about each node.
	events map[types.UID]corev1.Event
	// operatorDown is zero while a replica leads.
	operatorDown problems.Problem
	// warnings are what the operator says about its own installation.
	warnings []string

	firewalls    []v1alpha1.ExternalIPFirewall
	orphanGroups []report.Group
}

// Read needs to list nodes and the custom resources. Claims, Events, Leases and the orphan report add to the answers
// where the user may read them.
func Read(ctx context.Context, reader client.Reader) (*Snapshot, error) {
	var (
		ips     v1alpha1.ExternalIPList
		pools   v1alpha1.ExternalIPPoolList
		nodes   corev1.NodeList
		events  corev1.EventList
		claims  v1alpha1.ExternalIPClaimList
		down    problems.Problem
		reports corev1.ConfigMapList
		reads   errgroup.Group
	)
	for _, list := range []client.ObjectList{&ips, &pools, &nodes} {
		reads.Go(func() error { return reader.List(ctx, list) })
	}
	var firewalls v1alpha1.ExternalIPFirewallList
	reads.Go(func() error { return readFirewalls(ctx, reader, &firewalls) })
	reads.Go(func() (err error) {
		down, err = readOperatorDown(ctx, reader)
		return err
	})
	for list, option := range map[client.ObjectList]client.ListOption{
		&events:  client.MatchingFields{"involvedObject.kind": "Node", "reportingComponent": kube.Component},
		&claims:  client.InNamespace(metav1.NamespaceAll),
		&reports: client.HasLabels{v1alpha1.LabelReport},
	} {
		reads.Go(func() error {
			if err := reader.List(ctx, list, option); !apierrors.IsForbidden(err) {
				return err
			}
			return nil
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}

	s := &Snapshot{
		ips: ips.Items, pools: pools.Items, nodes: nodes.Items, demand: poolplan.NewDemand(pools.Items),
		events: map[types.UID]corev1.Event{}, operatorDown: down, claims: claims.Items, now: time.Now(),
		firewalls: firewalls.Items,
	}
	for _, event := range events.Items {
		if event.Reason == string(v1alpha1.ReasonAddressRemoved) {
			continue // It is about the past, and would hide why the node waits now.
		}
		if node := event.InvolvedObject.UID; lastSeen(event).After(lastSeen(s.events[node])) {
			s.events[node] = event
		}
	}
	for i := range reports.Items {
		listed, err := report.Read(&reports.Items[i])
		if err != nil {
			return nil, err
		}
		s.withoutObject = append(s.withoutObject, listed.Addresses...)
		s.orphanGroups = append(s.orphanGroups, listed.Groups...)
		s.unlisted = s.unlisted.Plus(listed.Unlisted)
		s.warnings = append(s.warnings, report.ReadInstallation(&reports.Items[i]).Warnings...)
	}
	return s, nil
}

func lastSeen(event corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return event.EventTime.Time
}

// lastEvent returns what the operator last said about a node.
func (s *Snapshot) lastEvent(node *corev1.Node) problems.Problem {
	event := s.events[node.UID]
	remedy := event.Annotations[v1alpha1.AnnotationRemedy]
	return problems.Stored(v1alpha1.Reason(event.Reason), event.Message, remedy)
}

// storedProblem returns what a condition says, with the status's remedy if that is this condition's.
func storedProblem(conditions []metav1.Condition, kind, remedy string) problems.Problem {
	problem := problems.Of(conditions, kind)
	return problems.Stored(problem.Reason, problem.Message, remedy)
}

// splitAtRemedy separates a message whose remedy is not stored apart, and whose cause has no semicolon.
func splitAtRemedy(problem problems.Problem) problems.Problem {
	cause, remedy, _ := strings.Cut(problem.Message, "; ")
	return problems.Because(problem.Reason, cause).WithRemedy(remedy)
}

func (s *Snapshot) leaderless() bool { return s.operatorDown.Reason != "" }

func (s *Snapshot) ip(test func(*v1alpha1.ExternalIP) bool) *v1alpha1.ExternalIP {
	for i := range s.ips {
		if test(&s.ips[i]) {
			return &s.ips[i]
		}
	}
	return nil
}

// node returns nil if there is no such node.
func (s *Snapshot) node(name string) *corev1.Node {
	if s.nodeIndex == nil {
		s.nodeIndex = map[string]int{}
		for i := range s.nodes {
			s.nodeIndex[s.nodes[i].Name] = i
		}
	}
	at, exists := s.nodeIndex[name]
	if !exists {
		return nil
	}
	return &s.nodes[at]
}

// factsOf sums a node up. Only the operator knows its cloud's ids, so here any providerID stands for an instance.
func factsOf(node *corev1.Node) facts.Node {
	return facts.NodeOf(node, func(node *corev1.Node) (string, error) { return node.Spec.ProviderID, nil })
}

// Names returns the nodes, ExternalIPs, firewalls and, if asked, pools that start with prefix.
func (s *Snapshot) Names(prefix string, withPools bool) (names []string) {
	for _, node := range s.nodes {
		names = append(names, node.Name)
	}
	for _, ip := range s.ips {
		names = append(names, ip.Name)
	}
	for _, fw := range s.firewalls {
		names = append(names, "firewall/"+fw.Name)
	}
	if withPools {
		for _, pool := range s.pools {
			names = append(names, "pool/"+pool.Name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}
