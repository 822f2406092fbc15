package world

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/problems"
)

// AwaitRest waits until the cluster matches the cloud, every wait is one that the facts call for, and a whole
// further resync has passed with no write to either.
func (w *World) AwaitRest() {
	var quietSince, lastWrites int64 = -1, -1
	var unsettled error
	var lastOperator *Operator
	w.Await(func(g gomega.Gomega) {
		o := w.Operator()
		writes := o.Writes() + int64(w.CloudWrites())
		if writes != lastWrites || o != lastOperator || !w.Cloud.Idle() {
			quietSince, lastWrites, lastOperator = o.Listings(), writes, o
		}
		g.Expect(o.Listings() >= quietSince+2).To(gomega.BeTrue(), "no quiet resync yet; last seen: %v", unsettled)
		unsettled = w.unsettled()
		if unsettled != nil {
			quietSince = o.Listings() - 1
		}
		g.Expect(unsettled).NotTo(gomega.HaveOccurred())
		g.Expect(o.Writes() + int64(w.CloudWrites())).To(gomega.Equal(lastWrites))
	})
}

// snapshot is the truth at one moment.
type snapshot struct {
	*World
	ips       []v1alpha1.ExternalIP
	pools     []v1alpha1.ExternalIPPool
	nodes     []corev1.Node
	pods      []corev1.Pod
	claims    []v1alpha1.ExternalIPClaim
	addresses []cloudmodel.Address
}

func (w *World) unsettled() (err error) {
	s := snapshot{w, w.IPs(), w.Pools(), w.Nodes(), w.Pods(), w.Claims(), w.Cloud.Addresses()}
	mismatch := slices.ContainsFunc(s.ips, func(ip v1alpha1.ExternalIP) bool {
		return problems.Of(ip.Status.Conditions, v1alpha1.ConditionReady).Reason == v1alpha1.ReasonCloudMismatch
	})
	if mismatch && s.nothingShows() {
		return nil // The operator then changes nothing, so nothing else need match.
	}
	for i := range s.ips {
		if fault := cmp.Or(s.checkIP(&s.ips[i]), s.checkClaimedMember(&s.ips[i])); fault != "" {
			err = errors.Join(err, fmt.Errorf("ExternalIP %s %s: %s", s.ips[i].Name, fault, Message(&s.ips[i])))
		}
	}
	for i := range s.nodes {
		if fault := s.checkNode(&s.nodes[i]); fault != "" {
			err = errors.Join(err, fmt.Errorf("node %s %s", s.nodes[i].Name, fault))
		}
	}
	for i := range s.claims {
		if fault := s.checkClaim(&s.claims[i]); fault != "" {
			err = errors.Join(err, fmt.Errorf("claim %s %s: %+v", s.claims[i].Name, fault, s.claims[i].Status))
		}
	}
	for i := range s.pools {
		if fault := s.checkPool(&s.pools[i]); fault != "" {
			err = errors.Join(err, fmt.Errorf("pool %s %s: %+v", s.pools[i].Name, fault, s.pools[i].Status))
		}
	}
	for _, address := range s.addresses {
		if s.leaked(address) {
			err = errors.Join(err, fmt.Errorf("%s is leaked: %s", address.ID, describe(&address)))
		}
	}
	return errors.Join(err, s.checkFirewalls(), s.checkServices(), s.checkExternalIPs(), s.checkPodIPs())
}

func first[T any](in []T, test func(*T) bool) *T {
	for i := range in {
		if test(&in[i]) {
			return &in[i]
		}
	}
	return nil
}

func (s snapshot) node(name string) *corev1.Node {
	return first(s.nodes, func(node *corev1.Node) bool { return node.Name == name })
}

func (s snapshot) nodeOn(instance string) *corev1.Node {
	return first(s.nodes, func(node *corev1.Node) bool { return InstanceOf(node) == instance })
}

func (s snapshot) paused(ip *v1alpha1.ExternalIP) bool {
	return ip.Spec.Paused ||
		first(s.pools, func(p *v1alpha1.ExternalIPPool) bool { return p.Name == ip.Pool() && p.Spec.Paused }) != nil
}

// occupied reports whether a node has, or is promised, an address that is not ip's.
func (s snapshot) occupied(node *corev1.Node, ip *v1alpha1.ExternalIP) bool {
	hasAnother := slices.ContainsFunc(s.addresses, func(a cloudmodel.Address) bool {
		return a.Instance == InstanceOf(node) && a.ID != ip.AddressID() && !a.Secondary
	})
	promised := slices.ContainsFunc(s.ips, func(other v1alpha1.ExternalIP) bool {
		binding := other.Status.Binding
		return other.Name != ip.Name && s.paused(&other) && binding != nil && binding.NodeName == node.Name
	})
	return hasAnother || promised
}

func (s snapshot) running(node *corev1.Node) (exists bool) {
	s.Cloud.ByHand(func(tx *cloudmodel.Tx) { _, exists = tx.Instance(InstanceOf(node)) })
	return exists
}

func (s snapshot) checkIP(ip *v1alpha1.ExternalIP) string {
	status := ip.Status
	paused := s.paused(ip)
	switch {
	case status.ObservedGeneration != ip.Generation:
		return "has not been seen"
	case paused != meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionPaused):
		return "has the wrong Paused condition"
	case ip.DeletionBlocked() != meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDeletionBlocked):
		return "has the wrong DeletionBlocked condition"
	case paused:
		return ""
	}
	address := first(s.addresses, func(a *cloudmodel.Address) bool {
		return a.ID == ip.AddressID() || ip.AddressID() == "" && namesExisting(ip, a)
	})
	if address != nil && status.AddressID != "" &&
		(status.PublicIPAddress != address.IP || status.InstanceID != address.Instance) {
		return "does not match the cloud's " + describe(address)
	}
	reason := problems.Of(status.Conditions, v1alpha1.ConditionReady).Reason
	if !s.justified(ip, address, reason) {
		return fmt.Sprintf("has the reason %s, but the cloud has %s", reason, describe(address))
	}
	blocksRelease := reason == v1alpha1.ReasonAssociatedElsewhere || reason == v1alpha1.ReasonUntagged ||
		reason == v1alpha1.ReasonReleasedOnUnbind || reason == v1alpha1.ReasonClusterIDShared
	if ip.Deleting() && (ip.Spec.ReclaimPolicy == v1alpha1.ReclaimRetain || !blocksRelease) {
		return "has a stuck finalizer"
	}
	return s.checkNothingStranded(ip, address)
}

// checkNothingStranded looks for what promise 8 rules out: an address that has not gone back, and a member that is
// tied to a node which cannot use it.
func (s snapshot) checkNothingStranded(ip *v1alpha1.ExternalIP, address *cloudmodel.Address) string {
	if move := ip.Status.Move; move != nil && address != nil && !address.Bound() {
		if from := s.node(move.From.NodeName); from != nil && s.running(from) && !s.occupied(from, ip) {
			return "has left node " + from.Name + " for nothing"
		}
	}
	unverifiable := s.Cloud.Tencent != nil && s.Cloud.Tencent.DeniesDescribeInstances
	pool := first(s.pools, func(p *v1alpha1.ExternalIPPool) bool { return p.Name == ip.Pool() })
	reason := problems.Of(ip.Status.Conditions, v1alpha1.ConditionReady).Reason
	poolChoseNode := pool != nil && !pool.Deleting() && !ip.Claimed()
	if poolChoseNode && !unverifiable && reason == v1alpha1.ReasonInstanceNotFound {
		return "is tied to a node whose instance has ended"
	}
	return ""
}

// outlivedItsObject reports whether a node has the address that it shows, whose ExternalIP was removed by force.
func (s snapshot) outlivedItsObject(node *corev1.Node) bool {
	name := node.Annotations[v1alpha1.AnnotationName]
	address := s.On(InstanceOf(node))
	return address.IP == node.Labels[v1alpha1.LabelAddress] && address.Tags[v1alpha1.TagName] == name &&
		!slices.ContainsFunc(s.ips, func(ip v1alpha1.ExternalIP) bool { return ip.AddressID() == address.ID })
}

func (s snapshot) checkNode(node *corev1.Node) string {
	holder := first(s.ips, func(ip *v1alpha1.ExternalIP) bool {
		return ip.HeldNode() == node.Name && ip.Status.InstanceID == InstanceOf(node)
	})
	shown, asks := node.Labels[v1alpha1.LabelAddress], node.Labels[v1alpha1.LabelPool]
	pool := first(s.pools, func(p *v1alpha1.ExternalIPPool) bool { return p.Name == asks })
	showsPaused := slices.ContainsFunc(s.ips, func(ip v1alpha1.ExternalIP) bool {
		return s.paused(&ip) && ip.Status.PublicIPAddress == shown
	})
	switch {
	case holder == nil && shown != "" && s.outlivedItsObject(node):
		return ""
	case holder == nil && shown != "":
		return "shows an address that it does not hold"
	case holder != nil && (shown == "" || Tainted(node)):
		return "holds an address and does not show it"
	case holder != nil && !s.paused(holder) && shown != holder.Status.PublicIPAddress && !showsPaused:
		return "shows the wrong address"
	// Under a watch filter, a pool that does not exist is nobody's.
	case holder != nil || asks == "" || pool == nil && s.Shared:
		return ""
	case timedOut(node) && Tainted(node):
		return "has timed out and keeps its taint"
	case timedOut(node):
		return ""
	case pool != nil && overdue(node, pool) && !s.occupied(node, &v1alpha1.ExternalIP{}):
		return "still waits after the taint's timeout"
	case !Tainted(node) && !s.occupied(node, &v1alpha1.ExternalIP{}):
		return "waits without a taint"
	}

	assigned := first(s.ips, func(ip *v1alpha1.ExternalIP) bool {
		return ip.Spec.NodeName == node.Name || ip.HeldNode() == node.Name
	}) != nil
	poolServes := pool != nil && !pool.Spec.Paused && !pool.Deleting() && admits(pool, node)
	available := ready(node) && s.running(node) && !node.Spec.Unschedulable && !s.occupied(node, &v1alpha1.ExternalIP{})
	if !poolServes || assigned || !available {
		return ""
	}
	// A node that has refused a binding causes no allocation for a minute or more, whatever the intervals are.
	onTrial := slices.ContainsFunc(pool.Status.Waiting, func(waiting v1alpha1.WaitingNode) bool {
		return waiting.Name == node.Name && strings.Contains(waiting.Message, "the node is only tried again")
	})
	if onTrial && pool.Status.Free == 0 {
		return ""
	}
	limit := pool.Spec.MaxAddresses
	room, overfull := s.hasRoom(pool), limit != nil && pool.Status.Total > *limit
	if pool.Status.WaitingNodes == 0 || pool.Status.Free > 0 && !overfull || room && pool.MayAllocate() {
		return fmt.Sprintf("waits for no reason: %+v", pool.Status)
	}
	return ""
}

// admits reports whether a pool's label is enough for a node, or else its selector matches.
func admits(pool *v1alpha1.ExternalIPPool, node *corev1.Node) bool {
	selector, err := metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector)
	return pool.Spec.NodeSelector == nil || !ptr.Deref(pool.Spec.SelectorOnly, true) || err == nil &&
		selector.Matches(labels.Set(node.Labels))
}

// overdue reports whether a node that was never served has waited for longer than its pool allows.
func overdue(node *corev1.Node, pool *v1alpha1.ExternalIPPool) bool {
	timeout := pool.Spec.Taint.Timeout
	if timeout == nil || metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationServed) {
		return false
	}
	since, err := time.Parse(time.RFC3339Nano, node.Annotations[v1alpha1.AnnotationWaitingSince])
	return err == nil && time.Since(since) > timeout.Or(0)
}

func (s snapshot) checkPool(pool *v1alpha1.ExternalIPPool) string {
	var total int32
	for _, ip := range s.ips {
		if ip.Pool() == pool.Name {
			total++
		}
	}
	switch {
	case pool.Status.ObservedGeneration != pool.Generation || pool.Status.Total != total:
		return "has a stale status"
	case pool.Deleting() && total == 0 && !pool.Spec.Paused:
		return "has a stuck finalizer"
	}
	return ""
}

// leaked reports whether an address of ours that could be released has no object. Without the sweep's release,
// one that a user has cut loose may stay, and only one that was never published counts.
func (s snapshot) leaked(address cloudmodel.Address) bool {
	if address.Tags[v1alpha1.TagCluster] != s.ID ||
		address.Tags[v1alpha1.TagReclaim] != string(v1alpha1.ReclaimDelete) ||
		address.Bound() {
		return false
	}
	if Marked(address) {
		return s.overdue(address)
	}
	s.mu.Lock()
	published := s.ledger.everPublished.Has(address.ID)
	s.mu.Unlock()
	if published && s.Operator().Options.OrphanPolicy != orphan.Release || s.idIsShared() {
		return false
	}
	hasInactivePool := slices.ContainsFunc(s.pools, func(pool v1alpha1.ExternalIPPool) bool {
		return pool.Name == address.Tags[v1alpha1.TagPool] && (pool.Spec.Paused || pool.Deleting())
	})
	return !s.hasObject(address) && !hasInactivePool
}

func (s snapshot) hasObject(address cloudmodel.Address) bool {
	return slices.ContainsFunc(s.ips, func(ip v1alpha1.ExternalIP) bool {
		pausedOwner := s.paused(&ip) && ip.Name == address.Tags[v1alpha1.TagName]
		return ip.AddressID() == address.ID || pausedOwner || namesExisting(&ip, &address)
	})
}
