package node

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// input is everything that a Node's label, annotations and taint depend on.
type input struct {
	node      *corev1.Node
	facts     facts.Node
	taintKeys taintKeys
	now       time.Time
	// bound is the ExternalIP that is on the node, or nil.
	bound *v1alpha1.ExternalIP
	// asks names the pool that the node asks. pool is nil if that does not exist.
	asks string
	pool *v1alpha1.ExternalIPPool
	// refusal says why that pool gives the node no address, if it does not exist or does not select the node.
	refusal problems.Problem
	// undecided means that an invalid selector leaves it unknown what the node asks for.
	undecided bool
	// minTimeout gives the pool time to serve a node, however short taint.timeout is.
	minTimeout time.Duration
	// existing is what the cloud shows on an instance whose node has no ExternalIP.
	existing existingAddress
	// ownsAddress and ownsWait say whether the ExternalIP and the pool are this installation's.
	ownsAddress, ownsWait bool
}

// result is what a Node should look like, and what to say about it.
type result struct {
	node *corev1.Node
	news problems.Problem
	// waited is the length of a wait that has just ended with an address.
	waited time.Duration
	// recheck is when time alone would change the result.
	recheck time.Time
}

// edit decides what a Node should look like. It changes nothing of its input.
func edit(in input) result {
	out := editWait(in)
	if !in.ownsAddress {
		return out
	}
	if in.bound == nil {
		delete(out.node.Labels, v1alpha1.LabelAddress)
		delete(out.node.Labels, v1alpha1.LabelName)
		removeAnnotations(out.node, v1alpha1.AnnotationAddressID, v1alpha1.AnnotationName)
		return out
	}
	ip := in.bound.Status.PublicIPAddress
	metav1.SetMetaDataLabel(&out.node.ObjectMeta, v1alpha1.LabelAddress, ip)
	metav1.SetMetaDataLabel(&out.node.ObjectMeta, v1alpha1.LabelName, in.bound.Name)
	annotate(out.node, v1alpha1.AnnotationAddressID, in.bound.Status.AddressID)
	annotate(out.node, v1alpha1.AnnotationName, in.bound.Name)
	if in.node.Labels[v1alpha1.LabelAddress] != ip {
		arrived := problems.Because(v1alpha1.ReasonServed, "has "+ip+" from ExternalIP "+in.bound.Name)
		out.news = cmp.Or(out.news, arrived)
	}
	return out
}

// editWait decides the taint, and the annotations that record a wait.
func editWait(in input) result {
	switch {
	case in.bound != nil && (in.ownsAddress || in.ownsWait && in.asks != ""):
		return endWait(in)
	case in.bound != nil || !in.ownsWait || in.undecided:
		return result{node: in.node.DeepCopy()}
	case in.asks == "":
		return cancelWait(in)
	case in.facts.Unsupported != "":
		out := cancelWait(in)
		out.news = in.facts.Obstacle()
		return out
	case in.existing == existingUntagged:
		return cancelWait(in)
	case in.existing == existingTagged, in.existing == existingUnknown && !isWaiting(in.node),
		in.existing == existingForeign && !in.taintKeys.on(in.node):
		return result{node: in.node.DeepCopy()}
	}
	return wait(in)
}

// endWait is for a node that has an address.
func endWait(in input) result {
	ip := in.bound.Status.PublicIPAddress
	out := result{node: in.node.DeepCopy()}
	since, waiting := waitStart(in)
	alreadyCounted := in.facts.Served && in.node.Labels[v1alpha1.LabelAddress] == ip
	if waiting && !alreadyCounted {
		out.waited = in.now.Sub(since)
	}
	removeAnnotations(out.node, v1alpha1.AnnotationWaitingSince, v1alpha1.AnnotationTimedOut)
	if in.asks != "" {
		annotate(out.node, v1alpha1.AnnotationServed, "true")
	} else if !in.undecided {
		removeAnnotations(out.node, v1alpha1.AnnotationServed)
	}
	if !waitsForStatus(in, ip) {
		in.taintKeys.lift(out.node)
		if pool := in.bound.Pool(); pool != "" && pool != in.asks && in.refusal.Reason != "" {
			out.news = in.refusal.WithCause("keeps " + ip + " of pool " + pool + ", because " + in.refusal.Cause())
		}
		return out
	}

	cause := "has " + ip + " and stays tainted until its status shows that, which can take five minutes"
	deadline := taintDeadline(in, since)
	switch {
	case deadline.IsZero():
		out.news = problems.Because(v1alpha1.ReasonNodeAddressPending, cause).
			WithRemedy("if it takes longer, check the cloud controller manager or set the pool's taint.timeout")
	case in.now.Before(deadline):
		recordWaitStart(out.node, since)
		out.recheck = deadline
		out.news = problems.Because(v1alpha1.ReasonNodeAddressPending,
			cause+", or until taint.timeout runs out at "+deadline.UTC().Format(time.RFC3339))
	default:
		in.taintKeys.lift(out.node)
		out.news = problems.Because(v1alpha1.ReasonServed,
			"has "+ip+", and taint.timeout has lifted its taint although its status does not show that IP")
	}
	return out
}

// waitsForStatus reports whether the pool wants the taint kept because the Node's status does not show the IP.
func waitsForStatus(in input, ip string) bool {
	shown := slices.ContainsFunc(in.node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == ip })
	return in.pool != nil && in.pool.Spec.Taint.WaitForNodeAddress && !shown && in.taintKeys.on(in.node)
}

// cancelWait undoes our part of a wait. A taint that the node brought along without ever waiting is not ours.
func cancelWait(in input) result {
	out := result{node: in.node.DeepCopy()}
	if isWaiting(in.node) || in.facts.Served || awaitsPorts(in.node) {
		in.taintKeys.lift(out.node)
	}
	removeAnnotations(out.node, v1alpha1.AnnotationWaitingSince, v1alpha1.AnnotationServed)
	if in.asks == "" {
		removeAnnotations(out.node, v1alpha1.AnnotationTimedOut)
	}
	return out
}

// wait is for a node that asks and has no address.
func wait(in input) result {
	since, waiting := waitStart(in)
	var deadline time.Time
	if !in.facts.Served {
		deadline = taintDeadline(in, since)
	}
	if in.facts.TimedOut || !deadline.IsZero() && !in.now.Before(deadline) {
		return timeOut(in)
	}

	out := result{node: in.node.DeepCopy(), news: in.refusal, recheck: deadline}
	if !waiting {
		recordWaitStart(out.node, since)
	}
	in.taintKeys.add(out.node)
	return out
}

// taintDeadline returns when the taint of a node that has waited since then times out, or zero if it never does.
func taintDeadline(in input, since time.Time) time.Time {
	if in.pool == nil || in.pool.Spec.Taint.Timeout == nil {
		return time.Time{}
	}
	return since.Add(max(in.pool.Spec.Taint.Timeout.Or(0), in.minTimeout))
}

// timeOut lets pods onto a node that has no address.
func timeOut(in input) result {
	timedOut := in.facts
	timedOut.TimedOut = true
	out := result{node: in.node.DeepCopy(), news: timedOut.Obstacle()}
	if !in.facts.TimedOut {
		annotate(out.node, v1alpha1.AnnotationTimedOut, in.now.UTC().Format(time.RFC3339))
	}
	removeAnnotations(out.node, v1alpha1.AnnotationWaitingSince)
	in.taintKeys.lift(out.node)
	return out
}

func isWaiting(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationWaitingSince)
}

// waitStart returns when the node's wait began, which is now if none is recorded.
func waitStart(in input) (since time.Time, recorded bool) {
	since, err := time.Parse(time.RFC3339Nano, in.node.Annotations[v1alpha1.AnnotationWaitingSince])
	if err != nil {
		return in.now, false
	}
	return since, true
}

func recordWaitStart(node *corev1.Node, since time.Time) {
	annotate(node, v1alpha1.AnnotationWaitingSince, since.UTC().Format(time.RFC3339Nano))
}

func annotate(node *corev1.Node, key, value string) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
}

func removeAnnotations(node *corev1.Node, keys ...string) {
	for _, key := range keys {
		delete(node.Annotations, key)
	}
}
