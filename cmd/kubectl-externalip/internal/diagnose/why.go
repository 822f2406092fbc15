package diagnose

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/placement"
)

const checkOperator = "check that the operator's pods run and read their log; with --watch-filter, check the object's label " + v1alpha1.LabelWatchFilter

// Explanation is the chain from a label to the cloud's answer.
type Explanation struct {
	Chain []Link `json:"chain"`
	// Reason is that of the first broken link, if it has one.
	Reason v1alpha1.Reason `json:"reason,omitempty"`
	Advice string          `json:"advice"`
}

// Link is one step of the chain.
type Link struct {
	Subject string `json:"subject"`
	OK      bool   `json:"ok"`
	Detail  string `json:"detail"`
}

func (e *Explanation) holds(subject, detail string) {
	e.Chain = append(e.Chain, Link{subject, true, detail})
}

// breaks adds a broken link. The operator words a message as the cause, a semicolon, and the remedy.
func (e *Explanation) breaks(subject string, problem placement.Problem) {
	cause, remedy, _ := strings.Cut(problem.Message, "; ")
	if remedy == "" {
		if remedy = "mend that"; problem.Routine() {
			remedy = "wait, since this passes by itself"
		}
	}
	if problem.Reason != "" {
		cause = string(problem.Reason) + ": " + cause
	}
	e.Chain = append(e.Chain, Link{subject, false, cause})
	if e.Advice == "" {
		e.Reason, e.Advice = problem.Reason, remedy
	}
}

// Why explains a node or an ExternalIP. node/ or extip/ before the name says which, where both exist.
func (s *Snapshot) Why(target string) (*Explanation, error) {
	kind, name, qualified := strings.Cut(strings.TrimSpace(target), "/")
	if !qualified {
		kind, name = "", kind
	}
	at := slices.IndexFunc(s.nodes, func(node corev1.Node) bool { return node.Name == name })
	ip := s.ip(func(ip *v1alpha1.ExternalIP) bool { return ip.Name == name })
	isNode := at >= 0 && slices.Contains([]string{"", "node", "nodes"}, kind)
	isIP := ip != nil && (kind == "" || kind == "extip" || strings.HasPrefix(kind, "externalip"))

	e := s.begin()
	switch {
	case isNode && isIP:
		return nil, fmt.Errorf("both a node and an ExternalIP are named %s; write node/%[1]s or extip/%[1]s", name)
	case isNode:
		s.explainNode(e, &s.nodes[at])
	case isIP:
		explainIP(e, ip)
	default:
		return nil, fmt.Errorf("there is no node or ExternalIP %q", target)
	}
	e.Advice = cmp.Or(e.Advice, "nothing")
	return e, nil
}

func (s *Snapshot) begin() *Explanation {
	e := &Explanation{}
	if s.leaderless {
		e.breaks("operator", placement.Because("", "no replica holds the Lease, so what follows may be out of date; check that the operator's pods run and read their log"))
	}
	return e
}

func (s *Snapshot) explainNode(e *Explanation, node *corev1.Node) {
	subject, asks := "node "+node.Name, s.demand.Winner(node.Labels)
	holder := s.ip(func(ip *v1alpha1.ExternalIP) bool { return ip.Status.NodeName == node.Name })
	ip := cmp.Or(holder, s.ip(func(ip *v1alpha1.ExternalIP) bool { return ip.Spec.NodeName == node.Name }))
	switch {
	case ip != nil && ip.Pool() == "":
		e.holds(subject, "has been chosen by ExternalIP "+ip.Name)
	case asks == "" && ip == nil:
		e.breaks(subject, placement.Because("", fmt.Sprintf("asks no pool, and no ExternalIP names it; run kubectl label node %s %s=POOL", node.Name, v1alpha1.LabelPool)))
		return
	default:
		e.holds(subject, demandOf(node, asks))
		if !s.explainPool(e, cmp.Or(asks, poolOf(ip))) {
			return
		}
	}
	if ip == nil {
		e.breaks("address", s.whyUnserved(node, s.demand.Pool(asks)))
		return
	}
	explainIP(e, ip)
	if news := s.news[string(node.UID)]; holder != nil && news.Reason == string(v1alpha1.ReasonNodeAddressPending) && len(node.Spec.Taints) > 0 {
		e.breaks("taint", placement.Because(v1alpha1.ReasonNodeAddressPending, news.Message))
	}
}

func poolOf(ip *v1alpha1.ExternalIP) string {
	if ip == nil {
		return ""
	}
	return ip.Pool()
}

func demandOf(node *corev1.Node, pool string) string {
	switch {
	case pool == "":
		return "no longer asks a pool"
	case node.Labels[v1alpha1.LabelPool] != "":
		return "has the label " + v1alpha1.LabelPool + "=" + pool
	}
	return "matches the nodeSelector of pool " + pool
}

// explainPool reports whether the chain goes on.
func (s *Snapshot) explainPool(e *Explanation, name string) bool {
	switch subject, pool := "pool "+name, s.demand.Pool(name); {
	case pool == nil:
		e.breaks(subject, placement.Because(v1alpha1.ReasonPoolNotFound, "it does not exist; create it, or change the node's label "+v1alpha1.LabelPool))
	case pool.Spec.Paused:
		e.breaks(subject, placement.Because(v1alpha1.ReasonPaused, "nothing is done for it; unset its spec.paused"))
	case pool.Status.ObservedGeneration != pool.Generation:
		e.breaks(subject, unseen(pool.Status.Conditions, pool.Generation))
	default:
		e.holds(subject, fmt.Sprintf("members %d, associated %d, free %d, waiting nodes %d",
			pool.Status.Total, pool.Status.Associated, pool.Status.Free, pool.Status.WaitingNodes))
		return true
	}
	return false
}

// unseen explains a status that is behind its spec. The operator says why if it cannot list the cloud.
func unseen(conditions []metav1.Condition, generation int64) placement.Problem {
	if ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); ready != nil && ready.ObservedGeneration == generation {
		return placement.ProblemOf(conditions, v1alpha1.ConditionReady)
	}
	return placement.Because("", "the operator has not seen its spec; "+checkOperator)
}

// whyUnserved explains a node that its pool has given no member.
func (s *Snapshot) whyUnserved(node *corev1.Node, pool *v1alpha1.ExternalIPPool) placement.Problem {
	// Only the operator knows its cloud's ids, so here any providerID stands for an instance.
	facts := placement.NodeOf(node, func(node *corev1.Node) (string, error) { return node.Spec.ProviderID, nil })
	event := s.news[string(node.UID)]
	news := placement.Because(v1alpha1.Reason(event.Reason), event.Message)
	summary := placement.ProblemOf(pool.Status.Conditions, v1alpha1.ConditionReady)
	_, waiting := node.Annotations[v1alpha1.AnnotationWaitingSince]
	switch {
	case news.Reason == v1alpha1.ReasonNodeUnsupported:
		return news
	case facts.TimedOut, facts.Instance == "" && summary.Reason != v1alpha1.ReasonPoolExhausted:
		return facts.Obstacle()
	case !waiting:
		return placement.Because(v1alpha1.ReasonNodeUnsupported, fmt.Sprintf("the operator does not count it as waiting; check that its providerID %q is an instance of the operator's cloud", node.Spec.ProviderID))
	case facts.Draining:
		return placement.Because("", "the node is draining, so it does not wait for one; uncordon it if it is to stay")
	case news.Reason == v1alpha1.ReasonNodeOccupied:
		return news
	case pool.Status.WaitingNodes == 0 && !facts.Ready:
		return placement.Because("", "the node gave its address up for being unready; it waits again once it is Ready")
	case meta.IsStatusConditionFalse(pool.Status.Conditions, v1alpha1.ConditionReady):
		if other, shared, found := strings.Cut(summary.Message, " waits: "); found && (other == "node "+node.Name || !strings.HasPrefix(shared, "ExternalIP ")) {
			summary.Message = shared
		} else if found && !news.Routine() {
			return news
		}
		return summary
	}
	return placement.Because(v1alpha1.ReasonMemberPending, "the pool has not got to it yet")
}

func explainIP(e *Explanation, ip *v1alpha1.ExternalIP) {
	subject, conditions := "ExternalIP "+ip.Name, ip.Status.Conditions
	switch {
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionPaused):
		e.breaks(subject, placement.ProblemOf(conditions, v1alpha1.ConditionPaused))
		return
	case ip.Status.ObservedGeneration != ip.Generation:
		e.breaks(subject, unseen(conditions, ip.Generation))
		return
	}
	e.holds(subject, wishOf(ip))
	for _, step := range []struct{ subject, condition string }{
		{"address", v1alpha1.ConditionReserved}, {"binding", v1alpha1.ConditionAssociated}, {"spec", v1alpha1.ConditionReady}, {"DNS", v1alpha1.ConditionDNSReady},
	} {
		switch problem := placement.ProblemOf(conditions, step.condition); {
		case meta.IsStatusConditionFalse(conditions, step.condition) && problem.Reason != v1alpha1.ReasonNoNodeWanted:
			e.breaks(step.subject, problem)
			return
		case problem.Reason != "" && step.condition != v1alpha1.ConditionReady:
			e.holds(step.subject, problem.Message)
		}
	}
}

func wishOf(ip *v1alpha1.ExternalIP) string {
	switch spec := ip.Spec; {
	case ip.DeletionTimestamp != nil:
		return "is being deleted"
	case spec.NodeName != "":
		return "belongs on node " + spec.NodeName
	case spec.NodeSelector != nil:
		return "floats among the nodes with " + metav1.FormatLabelSelector(spec.NodeSelector)
	case spec.FollowPod != nil:
		return "follows a pod in namespace " + spec.FollowPod.Namespace
	}
	return "is only to be reserved"
}

// Print writes the chain, and then what to do.
func (e *Explanation) Print(to io.Writer) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, link := range e.Chain {
		fmt.Fprintf(table, "%s\t%s\t%s\n", map[bool]string{true: "ok", false: "NO"}[link.OK], link.Subject, link.Detail)
	}
	fmt.Fprintf(table, "\nWhat to do: %s\n", e.Advice)
	return table.Flush()
}
