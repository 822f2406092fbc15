package plan

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/problems"
)

// Plan is the answer. Its JSON form is an interface for other programs.
type Plan struct {
	ClusterID string            `json:"clusterID"`
	Objects   []manifest.Change `json:"objects"`
	// Actions are those that the files cause, and all of them if there are no files. The totals and the verdict are
	// about these alone.
	Actions []*Action `json:"actions"`
	// Regardless are the actions that the operator would take without the files too.
	Regardless []*Action    `json:"regardless"`
	Problems   []Problem    `json:"problems"`
	Totals     map[Verb]int `json:"totals"`
	// DisruptedNodes are the working nodes that would lose or change their public IP.
	DisruptedNodes []string     `json:"disruptedNodes"`
	ClosedPorts    []ClosedPort `json:"closedPorts"`
	// Disruptive means that there is such a node or port, or that an address would be released.
	Disruptive bool `json:"disruptive"`
}

// Verb is a kind of action.
type Verb string

// The verbs.
const (
	Allocate  Verb = "allocate"
	Adopt     Verb = "adopt"
	Bind      Verb = "bind"
	Move      Verb = "move"
	Unbind    Verb = "unbind"
	Release   Verb = "release"
	Taint     Verb = "taint"
	Untaint   Verb = "untaint"
	Tag       Verb = "tag"
	Configure Verb = "configure"
)

// The verbs of firewalls.
const (
	CreateGroup  Verb = "create-group"
	DeleteGroup  Verb = "delete-group"
	AddRule      Verb = "add-rule"
	RemoveRule   Verb = "remove-rule"
	DescribeRule Verb = "describe-rule"
	Attach       Verb = "attach"
	Detach       Verb = "detach"
)

var verbs = []Verb{
	Allocate, Adopt, Bind, Move, Unbind, Release, Taint, Untaint, Tag, Configure,
	CreateGroup, AddRule, RemoveRule, DescribeRule, Attach, Detach, DeleteGroup,
}

// Action is one thing that the operator would do.
type Action struct {
	Verb Verb `json:"action"`
	// AfterSeconds is about how long after the change it would happen.
	AfterSeconds int64  `json:"afterSeconds"`
	ExternalIP   string `json:"externalIP,omitempty"`
	// IP is new-1, new-2 and so on, and AddressID is id-of-new-1, where the cloud has yet to choose them.
	IP        string `json:"ip,omitempty"`
	AddressID string `json:"addressID,omitempty"`
	Node      string `json:"node,omitempty"`
	FromNode  string `json:"fromNode,omitempty"`
	// Replaces is the public IP that the node came with.
	Replaces string `json:"replaces,omitempty"`
	Detail   string `json:"detail,omitempty"`
	// Firewall and GroupID are set for a change to a security group. A new group is new-group-1 and so on.
	Firewall string `json:"firewall,omitempty"`
	GroupID  string `json:"groupID,omitempty"`
	// Disrupts names the working nodes that lose or change their public IP.
	Disrupts []string `json:"disrupts,omitempty"`

	// tagKeys are those that a change of tags touches.
	tagKeys string
	// ownRange marks an allocation from the account's own IPs, which the quota does not count.
	ownRange bool
}

// Problem is why an object would not be Ready in the end.
type Problem struct {
	Kind    string          `json:"kind"`
	Name    string          `json:"name"`
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
}

// findings are what the simulations have shown.
type findings struct {
	objects             []manifest.Change
	actions, regardless []*Action
	closed              []ClosedPort
	problems            []Problem
}

// newPlan makes every list non-nil, so that JSON has no null.
func newPlan(clusterID string, found findings) *Plan {
	p := &Plan{
		ClusterID: clusterID, Objects: append([]manifest.Change{}, found.objects...),
		Actions: append([]*Action{}, found.actions...), Regardless: append([]*Action{}, found.regardless...),
		ClosedPorts: append([]ClosedPort{}, found.closed...), Problems: append([]Problem{}, found.problems...),
		Totals: map[Verb]int{},
	}
	for _, verb := range verbs {
		p.Totals[verb] = 0
	}
	disrupted := sets.New[string]()
	for _, action := range p.Actions {
		p.Totals[action.Verb]++
		disrupted.Insert(action.Disrupts...)
	}
	p.DisruptedNodes = sets.List(disrupted)
	p.Disruptive = disrupted.Len() > 0 || len(p.ClosedPorts) > 0 || p.Totals[Release] > 0
	return p
}

func remainingProblems(ctx context.Context, cluster client.Reader, scope kube.Scope) (found []Problem, _ error) {
	var (
		pools     v1alpha1.ExternalIPPoolList
		ips       v1alpha1.ExternalIPList
		claims    v1alpha1.ExternalIPClaimList
		firewalls v1alpha1.ExternalIPFirewallList
	)
	if err := errors.Join(
		cluster.List(ctx, &pools), cluster.List(ctx, &ips), cluster.List(ctx, &claims), cluster.List(ctx, &firewalls),
	); err != nil {
		return nil, err
	}
	check := func(kind string, object client.Object, conditions []metav1.Condition) {
		if scope.Has(object) && meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionReady) {
			reason, message, _ := problems.Of(conditions, v1alpha1.ConditionReady).Event()
			found = append(found, Problem{Kind: kind, Name: object.GetName(), Reason: reason, Message: message})
		}
	}
	for i := range pools.Items {
		check(manifest.KindPool, &pools.Items[i], pools.Items[i].Status.Conditions)
	}
	for i := range ips.Items {
		ip := &ips.Items[i]
		reason := problems.Of(ip.Status.Conditions, v1alpha1.ConditionReady).Reason
		// A claim may well have no pod, and the copy knows no endpoints of a new Service.
		unused := reason == v1alpha1.ReasonNoEligiblePod ||
			reason == v1alpha1.ReasonNoEligibleNode && ip.Status.NodeName == ""
		if !ip.Claimed() || !unused {
			check(manifest.KindIP, ip, ip.Status.Conditions)
		}
	}
	for i := range firewalls.Items {
		check(manifest.KindFirewall, &firewalls.Items[i], firewalls.Items[i].Status.Conditions)
	}
	return append(found, claimProblems(claims.Items, pools.Items)...), nil
}
