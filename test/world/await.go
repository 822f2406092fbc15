package world

import (
	"slices"
	"sync/atomic"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/problems"
)

// expectReason expects an object's Ready condition to have a reason, for its current spec.
func expectReason(g gomega.Gomega, object client.Object, conditions []metav1.Condition, reason v1alpha1.Reason) {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	g.Expect(ready != nil && ready.Reason == string(reason)).
		To(gomega.BeTrue(), "want %s for %s, have %+v", reason, object.GetName(), ready)
	g.Expect(ready.ObservedGeneration).To(gomega.Equal(object.GetGeneration()))
}

// AwaitReason waits until an ExternalIP's Ready condition has a reason, for its current spec.
func (w *World) AwaitReason(name string, reason v1alpha1.Reason) (ip *v1alpha1.ExternalIP) {
	w.Await(func(g gomega.Gomega) {
		ip = w.IP(name)
		g.Expect(ip).NotTo(gomega.BeNil(), "ExternalIP %s", name)
		expectReason(g, ip, ip.Status.Conditions, reason)
	})
	return ip
}

// Message returns what an ExternalIP's Ready condition says.
func Message(ip *v1alpha1.ExternalIP) string {
	return problems.Of(ip.Status.Conditions, v1alpha1.ConditionReady).Message
}

// AwaitServed waits until the cloud has an address on a node, and the Node shows it and has no taint.
func (w *World) AwaitServed(name string) (address cloudmodel.Address) {
	w.Await(func(g gomega.Gomega) {
		node := w.Node(name)
		address = w.On(InstanceOf(node))
		g.Expect(address.IP).NotTo(gomega.BeEmpty(), "the address of node %s", name)
		g.Expect(node.Labels).To(gomega.HaveKeyWithValue(v1alpha1.LabelAddress, address.IP))
		g.Expect(Tainted(node)).To(gomega.BeFalse(), "whether node %s is tainted", name)
	})
	return address
}

// AwaitOn waits until an ExternalIP is on a node by every account, and has the tags that follow its binding.
func (w *World) AwaitOn(name, node string) (ip *v1alpha1.ExternalIP) {
	w.Await(func(g gomega.Gomega) {
		ip = w.IP(name)
		g.Expect(ip).NotTo(gomega.BeNil(), "ExternalIP %s", name)
		g.Expect(ip.Status.NodeName).To(gomega.Equal(node), Message(ip))
		g.Expect(meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionAssociated)).
			To(gomega.BeTrue(), Message(ip))
		g.Expect(problems.Of(ip.Status.Conditions, v1alpha1.ConditionReady).Reason).
			NotTo(gomega.Equal(v1alpha1.ReasonUpdating))
		g.Expect(w.On(InstanceOf(w.Node(node))).ID).To(gomega.Equal(ip.Status.AddressID))
		g.Expect(w.Node(node).Labels).To(gomega.HaveKeyWithValue(v1alpha1.LabelAddress, ip.Status.PublicIPAddress))
	})
	return ip
}

// AwaitCached waits until the operator's cache has the version of an object that the API server has. Without it, the
// operator may learn first of a later change to an object of another kind.
func (w *World) AwaitCached(object client.Object) {
	key := client.ObjectKeyFromObject(object)
	w.Await(func(g gomega.Gomega) {
		g.Expect(w.Operator().Manager.GetCache().Get(w.Ctx, key, object)).To(gomega.Succeed())
		cached := object.GetResourceVersion()
		w.Must(w.Client.Get(w.Ctx, key, object))
		g.Expect(cached).To(gomega.Equal(object.GetResourceVersion()))
	})
}

// AwaitGone waits until there is no ExternalIP or pool of that name.
func (w *World) AwaitGone(name string) {
	w.Await(func(g gomega.Gomega) {
		g.Expect(w.IP(name)).To(gomega.BeNil())
		g.Expect(w.Pool(name)).To(gomega.BeNil())
	})
}

// AwaitPool waits until a pool's Ready condition has a reason, for its current spec.
func (w *World) AwaitPool(name string, reason v1alpha1.Reason) (pool *v1alpha1.ExternalIPPool) {
	w.Await(func(g gomega.Gomega) {
		pool = w.Pool(name)
		expectReason(g, pool, pool.Status.Conditions, reason)
	})
	return pool
}

// Events returns the Events about an object.
func (w *World) Events(object client.Object) []corev1.Event {
	if w.Shared {
		w.mu.Lock()
		defer w.mu.Unlock()
		return slices.Clone(w.ledger.events[object.GetUID()])
	}
	var events corev1.EventList
	w.Must(w.Client.List(w.Ctx, &events, client.MatchingFields{"involvedObject.uid": string(object.GetUID())}))
	return events.Items
}

// AwaitEvent waits for an Event about an object, and returns its message.
func (w *World) AwaitEvent(object client.Object, reason v1alpha1.Reason) (message string) {
	w.Await(func(g gomega.Gomega) {
		events := w.Events(object)
		at := slices.IndexFunc(events, func(e corev1.Event) bool { return e.Reason == string(reason) })
		g.Expect(at).NotTo(gomega.Equal(-1), "no Event %s on %s", reason, object.GetName())
		message = events[at].Message
	})
	return message
}

// Count returns how many calls of a kind have reached the cloud, refused ones included.
func (w *World) Count(operation cloudmodel.Operation) int {
	return len(w.Cloud.Calls(func(call cloudmodel.Call) bool { return call.Operation == operation }))
}

// Departures returns how often an operator has taken an address off an instance, by unbinding or moving it.
func (w *World) Departures() (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, address := range w.ledger.addresses {
		count += address.departures
	}
	return count
}

// CloudWrites returns how many calls have asked for a change.
func (w *World) CloudWrites() int { return len(w.Cloud.Calls(cloudmodel.Call.Write)) }

// Fail gives every call of a kind a fault, until the next use of Fail or Heal.
func (w *World) Fail(operation cloudmodel.Operation, fault cloudmodel.Fault) {
	w.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
		if call.Operation == operation {
			return fault
		}
		return cloudmodel.Fault{}
	})
}

// FailOnce gives the next call of a kind a fault.
func (w *World) FailOnce(operation cloudmodel.Operation, fault cloudmodel.Fault) {
	var spent atomic.Bool
	w.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
		if call.Operation == operation && !spent.Swap(true) {
			return fault
		}
		return cloudmodel.Fault{}
	})
}

// Heal ends the cloud's faults.
func (w *World) Heal() { w.Inject(nil) }
