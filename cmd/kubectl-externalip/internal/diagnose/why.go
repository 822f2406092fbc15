package diagnose

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// answerTime is how long the operator may take to answer a new object or node, before that needs attention.
const answerTime = 30 * time.Second

// Why explains a node, an ExternalIP or a pool. node/, extip/ or pool/ before the name says which. Without that, a
// pool is meant only if nothing else has the name.
func (s *Snapshot) Why(argument string) (*Explanation, error) {
	target, err := ParseTarget(argument)
	if err != nil {
		return nil, err
	}
	node, pool := s.node(target.Name), s.demand.Pool(target.Name)
	ip := s.ip(func(ip *v1alpha1.ExternalIP) bool {
		return ip.Name == target.Name || ip.Status.PublicIPAddress == target.Name
	})
	isNode, isIP := node != nil && target.mayBe(KindNode), ip != nil && target.mayBe(KindExternalIP)
	switch {
	case isNode && isIP:
		return nil, target.ambiguous()
	case isNode:
		return s.explain(func(e *Explanation) { s.explainNode(e, node) }), nil
	case isIP:
		return s.explain(func(e *Explanation) { s.explainIP(e, ip) }), nil
	case pool != nil && target.mayBe(KindPool):
		return s.explain(func(e *Explanation) { s.explainPool(e, pool) }), nil
	case s.firewall(target.Name) != nil && target.mayBe(KindFirewall):
		return s.explain(func(e *Explanation) { s.explainFirewall(e, s.firewall(target.Name)) }), nil
	case target.Kind != "":
		return nil, fmt.Errorf("there is no %s %q", target.Kind, target.Name)
	}
	return nil, fmt.Errorf("there is no node, ExternalIP, pool or firewall %q; "+
		"for a pod write pod/%[1]s, and for a claim or a Service write claim/%[1]s", target.Name)
}

func (s *Snapshot) explain(addLinks func(*Explanation)) *Explanation {
	return explain(s.operatorDown, addLinks)
}

func (s *Snapshot) explainNode(e *Explanation, node *corev1.Node) {
	subject, asks := "node "+node.Name, s.demand.Winner(node.Labels)
	bound := s.ip(func(ip *v1alpha1.ExternalIP) bool { return ip.HeldNode() == node.Name })
	ip := cmp.Or(bound, s.ip(func(ip *v1alpha1.ExternalIP) bool { return ip.Spec.NodeName == node.Name }))
	switch {
	case ip != nil && ip.Pool() == "":
		e.addOK(subject, "has been chosen by ExternalIP "+ip.Name)
	case asks == "" && ip == nil:
		e.addProblem(subject, problems.Because("", "asks no pool, and no ExternalIP names it").
			WithRemedy(fmt.Sprintf("run kubectl label node %s %s=POOL", node.Name, v1alpha1.LabelPool)))
		return
	default:
		e.addOK(subject, demandOf(node, asks))
		name := cmp.Or(asks, poolOf(ip))
		if problem := s.poolProblem(name); problem.Message != "" {
			e.addProblem("pool "+name, problem)
			return
		}
		e.addOK("pool "+name, countsOf(s.demand.Pool(name)))
		if refusal := s.demand.Refusal(node.Labels); refusal.Reason != "" {
			if ip == nil {
				e.addProblem("selector", refusal)
				return
			}
			e.addOK("selector", refusal.Cause()+", but it keeps the address that it already has")
		}
	}
	if ip == nil {
		e.addProblem("address", s.whyUnserved(node, s.demand.Pool(asks)))
		return
	}
	s.explainIP(e, ip)
	event := s.lastEvent(node)
	if bound != nil && event.Reason == v1alpha1.ReasonNodeAddressPending && len(node.Spec.Taints) > 0 {
		e.addProblem("taint", event)
	}
	if pool := s.demand.Pool(ip.Pool()); pool != nil && pool.DeletionBlocked() {
		e.addProblem("deletion", problems.PoolDeletionBlocked(pool))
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

// poolProblem says why a pool serves no node at all, if that is so.
func (s *Snapshot) poolProblem(name string) problems.Problem {
	pool := s.demand.Pool(name)
	switch {
	case pool == nil:
		return problems.Because(v1alpha1.ReasonPoolNotFound, "it does not exist").
			WithRemedy("create it, or change the node's label " + v1alpha1.LabelPool)
	case pool.Spec.Paused:
		return problems.Because(v1alpha1.ReasonPaused, "the operator changes nothing for it").
			WithRemedy("unset its spec.paused")
	case pool.Status.ObservedGeneration != pool.Generation:
		return unseen(pool, pool.Status.Conditions, pool.Status.Remedy)
	}
	return problems.Problem{}
}

func countsOf(pool *v1alpha1.ExternalIPPool) string {
	return fmt.Sprintf("members %d, associated %d, free %d, waiting nodes %d",
		pool.Status.Total, pool.Status.Associated, pool.Status.Free, pool.Status.WaitingNodes)
}

// unseen explains a status that is behind its spec. The operator says why if it cannot list the cloud.
func unseen(object metav1.Object, conditions []metav1.Condition, remedy string) problems.Problem {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	if ready != nil && ready.ObservedGeneration == object.GetGeneration() {
		return storedProblem(conditions, v1alpha1.ConditionReady, remedy)
	}
	return problems.Because(notHandled(object, ready != nil), "the operator has not seen its spec").
		WithRemedy(checkOperator + "; with --watch-filter, check the object's label " + v1alpha1.LabelWatchFilter)
}

// notHandled returns no reason while the operator's answer may be on its way.
func notHandled(object metav1.Object, everAnswered bool) v1alpha1.Reason {
	if everAnswered || time.Since(object.GetCreationTimestamp().Time) < answerTime {
		return ""
	}
	return v1alpha1.ReasonNotHandled
}

// whyUnserved explains a node that its pool has given no member. The pool says why a node waits, so the rest is about
// nodes that do not count as waiting.
func (s *Snapshot) whyUnserved(node *corev1.Node, pool *v1alpha1.ExternalIPPool) problems.Problem {
	for _, wait := range pool.Status.Waiting {
		if wait.Name == node.Name {
			return problems.Stored(wait.Reason, wait.Message, wait.Remedy)
		}
	}
	known, event := factsOf(node), s.lastEvent(node)
	_, waiting := node.Annotations[v1alpha1.AnnotationWaitingSince]
	switch {
	case event.Reason == v1alpha1.ReasonNodeUnsupported:
		return event
	case known.TimedOut, known.Instance == "":
		return known.Obstacle()
	case !waiting:
		// An operator that has just died looks the same as one that cannot serve the node.
		remedy := fmt.Sprintf("%s; if they do, check that the providerID %q is an instance of their cloud",
			checkOperator, known.Instance)
		return problems.Because("", "the operator has not marked the node as waiting").WithRemedy(remedy)
	case known.Draining:
		return problems.Because("", "the node is draining, so it does not wait for one").
			WithRemedy(howToKeep(node))
	case known.Stopped:
		return problems.Because("", "the node's instance is stopped, so it does not wait for one").
			WithRemedy("start the instance")
	case len(pool.Status.Waiting) == v1alpha1.MaxWaitingListed:
		cause := fmt.Sprintf("at least %d older nodes wait too, and the pool lists only those",
			len(pool.Status.Waiting))
		return problems.Because("", cause).
			WithRemedy("begin with kubectl externalip why " + pool.Status.Waiting[0].Name)
	case !known.Ready && known.Served:
		return problems.Because("", "the node gave its address up for being unready").
			WithRemedy("it waits again once it is Ready")
	}
	return problems.Because(v1alpha1.ReasonMemberPending, "the pool has not got to it yet")
}

func (s *Snapshot) explainIP(e *Explanation, ip *v1alpha1.ExternalIP) {
	subject, conditions := "ExternalIP "+ip.Name, ip.Status.Conditions
	switch {
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionPaused):
		e.addProblem(subject, splitAtRemedy(problems.Of(conditions, v1alpha1.ConditionPaused)))
		return
	case ip.Status.ObservedGeneration != ip.Generation:
		e.addProblem(subject, unseen(ip, conditions, ip.Status.Remedy))
		return
	}
	e.addOK(subject, describeSpec(ip))
	explainConditions(e, ip)
	s.explainHolder(e, ip)
	explainFailoverReady(e, conditions)
	if ip.DeletionBlocked() {
		e.addProblem("deletion", problems.DeletionBlocked(ip))
	}
	s.explainPorts(e, ip)
}

// explainConditions stops at the first condition that is false.
func explainConditions(e *Explanation, ip *v1alpha1.ExternalIP) {
	conditions := ip.Status.Conditions
	for _, step := range []struct{ subject, condition string }{
		{"address", v1alpha1.ConditionReserved},
		{"binding", v1alpha1.ConditionAssociated},
		{"spec", v1alpha1.ConditionReady},
		{"DNS", v1alpha1.ConditionDNSReady},
	} {
		problem := storedProblem(conditions, step.condition, ip.Status.Remedy)
		if step.condition == v1alpha1.ConditionDNSReady {
			problem = splitAtRemedy(problem)
		}
		switch {
		case step.condition == v1alpha1.ConditionReady && ip.SpecMet(): // explainHolder says the rest.
		case meta.IsStatusConditionFalse(conditions, step.condition) && problem.Reason != v1alpha1.ReasonNoNodeWanted:
			e.addProblem(step.subject, problem)
			return
		case problem.Reason != "" && step.condition != v1alpha1.ConditionReady:
			e.addOK(step.subject, problem.Message)
		}
	}
}

// howToKeep says what would end the draining of a node.
func howToKeep(node *corev1.Node) string {
	switch {
	case node.DeletionTimestamp != nil:
		return "nothing, since node " + node.Name + " is being deleted"
	case node.Spec.Unschedulable:
		return "if the node is to stay, run kubectl uncordon " + node.Name
	}
	return "nothing, unless node " + node.Name + " is to stay: then stop the autoscaler from removing it"
}

func describeSpec(ip *v1alpha1.ExternalIP) string {
	if ip.Deleting() {
		return "is being deleted"
	}
	if ip.Claimed() {
		return "serves claim " + ip.Claim().String()
	}
	if claim := ip.LastClaim(); claim.Name != "" {
		return "is free, and served claim " + claim.String() + " last"
	}
	switch ip.PlacementMode() {
	case v1alpha1.PlacementNamed:
		return "belongs on node " + ip.Spec.NodeName
	case v1alpha1.PlacementFloating:
		return "floats among the nodes with " + metav1.FormatLabelSelector(ip.Spec.NodeSelector)
	case v1alpha1.PlacementFollowing:
		return "follows a pod in namespace " + ip.Spec.FollowPod.Namespace
	}
	return "is only to be reserved"
}
