package world

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
)

// Labels are a node's or a pod's.
type Labels map[string]string

// Asking returns the label that asks a pool.
func Asking(pool string) Labels { return Labels{v1alpha1.LabelPool: pool} }

// AddNode launches an instance, registers it as a Ready node, and returns the instance's id.
func (w *World) AddNode(name string, labels Labels, edits ...func(*corev1.Node)) string {
	instance := w.Cloud.Launch()
	w.Register(name, instance, labels, edits...)
	return instance
}

// AddEndedNode registers the Ready node of an instance that has been terminated.
func (w *World) AddEndedNode(name string, labels Labels) {
	instance := w.Cloud.Launch()
	w.Cloud.Terminate(instance)
	w.Register(name, instance, labels)
}

// Register creates the Ready node of an instance.
func (w *World) Register(name, instance string, labels Labels, edits ...func(*corev1.Node)) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name,
			Labels: Labels{
				corev1.LabelTopologyRegion: w.Cloud.Style.Region,
				corev1.LabelTopologyZone:   w.Cloud.Style.Region + "a",
			},
		},
		Spec:   corev1.NodeSpec{ProviderID: w.Cloud.ProviderID(instance)},
		Status: corev1.NodeStatus{Conditions: readiness(true)},
	}
	maps.Copy(node.Labels, labels)
	for _, edit := range edits {
		edit(node)
	}
	w.Create(node)
}

// Taint registers a node with a taint.
func Taint(key string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

// Tainted reports whether a node has our taint.
func Tainted(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1alpha1.TaintNotReady })
}

// InstanceOf returns the id in a node's providerID.
func InstanceOf(node *corev1.Node) string {
	if id, onGCP := strings.CutPrefix(node.Spec.ProviderID, "gce://"); onGCP {
		return id
	}
	return path.Base(node.Spec.ProviderID)
}

func readiness(ready bool) []corev1.NodeCondition {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	return []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.Now(), LastHeartbeatTime: metav1.Now()},
	}
}

// EditNodeStatus does what a kubelet would, if the node exists.
func (w *World) EditNodeStatus(name string, change func(*corev1.NodeStatus)) {
	w.Must(retry.RetryOnConflict(conflictBackoff, func() error {
		node := w.Node(name)
		if node == nil {
			return nil
		}
		change(&node.Status)
		return client.IgnoreNotFound(w.Client.Status().Update(w.Ctx, node))
	}))
}

// SetReady changes a node's Ready condition.
func (w *World) SetReady(name string, ready bool) {
	w.EditNodeStatus(name, func(status *corev1.NodeStatus) { status.Conditions = readiness(ready) })
}

// Cordon marks a node unschedulable.
func (w *World) Cordon(name string) {
	w.EditNode(name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
}

// DeleteNode deletes a Node, and leaves its instance running.
func (w *World) DeleteNode(name string) {
	if node := w.Node(name); node != nil {
		w.mu.Lock()
		w.ledger.deletedNodes.Insert(InstanceOf(node))
		w.mu.Unlock()
	}
	remove[corev1.Node](w, name)
}

// RemoveNode terminates a node's instance and then deletes the Node, as an autoscaler does.
func (w *World) RemoveNode(name string) {
	if node := w.Node(name); node != nil {
		w.Cloud.Terminate(InstanceOf(node))
		w.DeleteNode(name)
	}
}

// On returns the address that the cloud has on an instance, which is zero if there is none.
func (w *World) On(instance string) cloudmodel.Address {
	for _, address := range w.Cloud.Addresses() {
		if address.Instance == instance && !address.Secondary && address.Phase == cloudmodel.Settled {
			return address
		}
	}
	return cloudmodel.Address{}
}
