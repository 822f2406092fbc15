package node

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/placement"
)

// edit works out what a Node should look like.
type edit struct {
	node      *corev1.Node
	facts     placement.Node
	taintKeys []string
	now       time.Time
	// holder is the ExternalIP that is on the node, or nil.
	holder *v1alpha1.ExternalIP
	// asks names the pool that the node asks. pool is nil if that does not exist.
	asks                  string
	pool                  *v1alpha1.ExternalIPPool
	ownsAddress, ownsWait bool

	news    placement.Problem
	waited  time.Duration
	recheck time.Time
}

func (e *edit) apply() {
	if e.ownsAddress {
		e.showAddress()
	}
	switch {
	case e.holder != nil:
		if e.ownsAddress || e.ownsWait && e.asks != "" {
			e.serve()
		}
	case !e.ownsWait:
	case e.asks == "":
		e.withdraw()
	case e.facts.Unsupported != "":
		e.withdraw()
		e.news = e.facts.Obstacle()
	default:
		e.wait()
	}
}

func (e *edit) showAddress() {
	if e.holder == nil {
		delete(e.node.Labels, v1alpha1.LabelAddress)
		e.forget(v1alpha1.AnnotationAddressID, v1alpha1.AnnotationName)
		return
	}
	status := e.holder.Status
	if e.node.Labels[v1alpha1.LabelAddress] != status.PublicIPAddress {
		e.news = placement.Problem{Reason: v1alpha1.ReasonServed, Message: "has " + status.PublicIPAddress + " from ExternalIP " + e.holder.Name}
	}
	metav1.SetMetaDataLabel(&e.node.ObjectMeta, v1alpha1.LabelAddress, status.PublicIPAddress)
	e.annotate(v1alpha1.AnnotationAddressID, status.AddressID)
	e.annotate(v1alpha1.AnnotationName, e.holder.Name)
}

func (e *edit) serve() {
	if since, waiting := e.waitingSince(); waiting {
		e.waited = e.now.Sub(since)
	}
	e.forget(v1alpha1.AnnotationWaitingSince, v1alpha1.AnnotationTimedOut, v1alpha1.AnnotationServed)
	if e.asks != "" {
		e.annotate(v1alpha1.AnnotationServed, "true")
	}
	ip := e.holder.Status.PublicIPAddress
	shown := slices.ContainsFunc(e.node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == ip })
	if e.pool != nil && e.pool.Spec.Taint.WaitForNodeAddress && !shown && e.tainted() {
		e.news = placement.Problem{Reason: v1alpha1.ReasonNodeAddressPending,
			Message: "has " + ip + " and stays tainted until its status shows that, which can take five minutes; no action is needed"}
		return
	}
	e.liftTaints()
}

// withdraw undoes our part of a wait. A taint that the node brought along without ever waiting is not ours.
func (e *edit) withdraw() {
	if _, waiting := e.node.Annotations[v1alpha1.AnnotationWaitingSince]; waiting || e.facts.Served {
		e.liftTaints()
	}
	e.forget(v1alpha1.AnnotationWaitingSince, v1alpha1.AnnotationServed)
}

func (e *edit) wait() {
	since, waiting := e.waitingSince()
	if !waiting {
		since = e.now
	}
	if e.pool == nil {
		e.news = placement.Problem{Reason: v1alpha1.ReasonPoolNotFound,
			Message: "waits for the ExternalIPPool " + e.asks + ", which does not exist; create it or change the label " + v1alpha1.LabelPool}
	} else if timeout := e.pool.Spec.Taint.Timeout; timeout != nil && !e.facts.Served && !e.facts.TimedOut {
		if e.recheck = since.Add(timeout.Or(0)); !e.now.Before(e.recheck) {
			e.recheck, e.facts.TimedOut = time.Time{}, true
			e.annotate(v1alpha1.AnnotationTimedOut, e.now.UTC().Format(time.RFC3339))
		}
	}
	if e.facts.TimedOut {
		e.forget(v1alpha1.AnnotationWaitingSince)
		e.liftTaints()
		e.news = e.facts.Obstacle()
		return
	}
	if !waiting {
		e.annotate(v1alpha1.AnnotationWaitingSince, since.UTC().Format(time.RFC3339Nano))
	}
	if !e.tainted() {
		e.node.Spec.Taints = append(e.node.Spec.Taints, corev1.Taint{Key: e.taintKeys[0], Effect: corev1.TaintEffectNoSchedule})
	}
}

func (e *edit) waitingSince() (time.Time, bool) {
	since, err := time.Parse(time.RFC3339Nano, e.node.Annotations[v1alpha1.AnnotationWaitingSince])
	return since, err == nil
}

func (e *edit) ours(taint corev1.Taint) bool { return slices.Contains(e.taintKeys, taint.Key) }
func (e *edit) tainted() bool                { return slices.ContainsFunc(e.node.Spec.Taints, e.ours) }
func (e *edit) liftTaints()                  { e.node.Spec.Taints = slices.DeleteFunc(e.node.Spec.Taints, e.ours) }

func (e *edit) annotate(key, value string) {
	metav1.SetMetaDataAnnotation(&e.node.ObjectMeta, key, value)
}

func (e *edit) forget(keys ...string) {
	for _, key := range keys {
		delete(e.node.Annotations, key)
	}
}
