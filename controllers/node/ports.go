package node

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/firewall"
	"externalip.dev/operator/pkg/problems"
)

// defaultPortsTimeout, times Timing.Lost, is five minutes.
const defaultPortsTimeout = 5

// ports is what firewalls have to say about a node's taint.
type ports struct {
	// closed names the firewalls that have yet to open theirs.
	closed []string
	// defaultTimeout applies if the pool has no taint.timeout.
	defaultTimeout time.Duration
}

// keepTaint keeps a taint that out would lift, until the node's ports are open. It never adds one.
func keepTaint(in input, firewalls ports, out result) result {
	if !in.ownsAddress {
		return out
	}
	removeAnnotations(out.node, v1alpha1.AnnotationPortsAwaitedSince)
	lifting := in.taintKeys.on(in.node) && !in.taintKeys.on(out.node)
	if !lifting || in.bound == nil {
		return out
	}
	ip := in.bound.Status.PublicIPAddress
	if len(firewalls.closed) == 0 {
		if awaitsPorts(in.node) { // Otherwise the node's last Event would say that it stays tainted.
			out.news = cmp.Or(out.news, problems.Because(v1alpha1.ReasonServed,
				"has "+ip+" from ExternalIP "+in.bound.Name+", and no longer waits for a firewall"))
		}
		return out
	}
	since, deadline := portsDeadline(in, firewalls.defaultTimeout)
	awaited := "the ports of firewall " + strings.Join(firewalls.closed, " and ")
	remedy := "run kubectl externalip why firewall/" + firewalls.closed[0]
	if !in.now.Before(deadline) {
		out.news = problems.Because(v1alpha1.ReasonPortsTimedOut,
			"keeps "+ip+", but "+awaited+" did not open in time, so its taint was removed").WithRemedy(remedy)
		return out
	}
	out.node.Spec.Taints = slices.Clone(in.node.Spec.Taints)
	annotate(out.node, v1alpha1.AnnotationPortsAwaitedSince, since.UTC().Format(time.RFC3339Nano))
	out.recheck = timing.Earliest(out.recheck, deadline)
	out.news = problems.Because(v1alpha1.ReasonPortsPending,
		"has "+ip+" and stays tainted until "+awaited+" are open, or until "+
			deadline.UTC().Format(time.RFC3339)).WithRemedy("if that lasts, " + remedy)
	return out
}

// awaitsPorts reports whether a firewall has been keeping the node's taint.
func awaitsPorts(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationPortsAwaitedSince)
}

// portsDeadline counts a pool's timeout from the start of the wait for an address, and the default from its end.
func portsDeadline(in input, defaultTimeout time.Duration) (since, deadline time.Time) {
	hasTimeout := !taintDeadline(in, in.now).IsZero()
	since, err := time.Parse(time.RFC3339Nano, in.node.Annotations[v1alpha1.AnnotationPortsAwaitedSince])
	if err != nil {
		since = in.now
		if hasTimeout {
			since, _ = waitStart(in)
		}
	}
	if hasTimeout {
		return since, taintDeadline(in, since)
	}
	return since, since.Add(defaultTimeout)
}

func (r *Reconciler) gatherPorts(ctx context.Context, in input) (ports, error) {
	found := ports{defaultTimeout: defaultPortsTimeout * r.Timing.Lost}
	if in.bound == nil || !in.taintKeys.on(in.node) {
		return found, nil
	}
	firewalls, err := r.Firewalls(ctx)
	for i := range firewalls {
		fw := &firewalls[i]
		if r.Scope.Has(fw) && !fw.Spec.Paused && firewall.Concerns(fw, in.bound) &&
			!firewall.OpenOn(fw, in.facts.Instance) {
			found.closed = append(found.closed, fw.Name)
		}
	}
	slices.Sort(found.closed)
	return found, err
}

// awaitingPorts names the nodes whose taint a firewall holds.
func (r *Reconciler) awaitingPorts(
	ctx context.Context, _ *v1alpha1.ExternalIPFirewall,
) ([]reconcile.Request, error) {
	nodes, err := kube.ByTrait.Nodes(ctx, r.Client, kube.AwaitingPorts)
	return kube.RequestsFor(nodes), err
}
