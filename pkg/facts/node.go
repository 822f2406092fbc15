// Package facts sums up the nodes and pods that decisions depend on.
package facts

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// Node is what a decision needs to know of a node.
type Node struct {
	Name    string
	UID     types.UID
	Labels  map[string]string
	Created time.Time
	// Instance is empty until the node says which it is.
	Instance string
	// Location is the part of the region that its address must be in. It is empty if any will do.
	Location string
	// Unsupported says why the node can never hold an address.
	Unsupported string
	Ready       bool
	// Since is when Ready last changed.
	Since time.Time
	// Draining means cordoned, terminating, or tainted for removal by an autoscaler.
	Draining bool
	// Stopped means that its instance is shut down, as in a warm pool.
	Stopped bool
	// Served means that the node has had an address since it began to ask.
	Served bool
	// TimedOut means that its taint was lifted before it got an address.
	TimedOut bool
	// InternalIP and KubeletPort are where it is probed. They are zero until its status has them.
	InternalIP  string
	KubeletPort int32
}

// Identify names the instance behind a node, as a provider does.
type Identify func(*corev1.Node) (string, error)

// shutdownTaint is set by the cloud controller manager.
const shutdownTaint = "node.cloudprovider.kubernetes.io/shutdown"

var removalTaints = []string{
	corev1.TaintNodeUnschedulable,
	"karpenter.sh/disrupted",
	"karpenter.sh/disruption",
	"ToBeDeletedByClusterAutoscaler",
}

func isDraining(node *corev1.Node) bool {
	forRemoval := func(taint corev1.Taint) bool { return slices.Contains(removalTaints, taint.Key) }
	return node.Spec.Unschedulable || node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, forRemoval)
}

// NodeOf sums a node up.
func NodeOf(from *corev1.Node, identify Identify) Node {
	node := Node{
		Name:     from.Name,
		UID:      from.UID,
		Labels:   from.Labels,
		Created:  from.CreationTimestamp.Time,
		Since:    from.CreationTimestamp.Time,
		Draining: isDraining(from),
		Stopped:  slices.ContainsFunc(from.Spec.Taints, func(t corev1.Taint) bool { return t.Key == shutdownTaint }),
	}
	_, node.Served = from.Annotations[v1alpha1.AnnotationServed]
	_, node.TimedOut = from.Annotations[v1alpha1.AnnotationTimedOut]
	node.KubeletPort = from.Status.DaemonEndpoints.KubeletEndpoint.Port
	for _, address := range from.Status.Addresses {
		if address.Type == corev1.NodeInternalIP && node.InternalIP == "" {
			node.InternalIP = address.Address
		}
	}
	instance, err := identify(from)
	node.Instance = instance
	if err != nil {
		node.Unsupported = err.Error()
	}
	for _, condition := range from.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			node.Ready = condition.Status == corev1.ConditionTrue
			if !condition.LastTransitionTime.IsZero() {
				node.Since = condition.LastTransitionTime.Time
			}
		}
	}
	return node
}

// Obstacle says why no address may be bound to the node now, if that is so.
func (n Node) Obstacle() problems.Problem {
	switch {
	case n.Unsupported != "":
		return problems.Because(v1alpha1.ReasonNodeUnsupported,
			"node "+n.Name+" cannot hold an address: "+n.Unsupported).
			WithRemedy("choose another node, or keep this one out of the pool")
	case n.Instance == "":
		return problems.Because(v1alpha1.ReasonNodeUninitialized, "node "+n.Name+" has no spec.providerID yet").
			WithRemedy("if that lasts, check the cloud controller manager")
	case n.TimedOut:
		cause := "node " + n.Name + " has run pods since its taint.timeout ended, " +
			"and a new public IP would break their connections"
		return problems.Because(v1alpha1.ReasonNodeTimedOut, cause).
			WithRemedy("to bind anyway, remove its annotation " + v1alpha1.AnnotationTimedOut)
	}
	return problems.Problem{}
}
