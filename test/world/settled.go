package world

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/placement"
)

// AwaitRest waits until the cluster matches the cloud, every wait is one that the facts call for, and a whole
// further resync has passed with no write to either.
func (w *World) AwaitRest() {
	var quietSince, lastWrites int64 = -1, -1
	var unsettled error
	w.Await(func(g gomega.Gomega) {
		o := w.Operator()
		if writes := o.Writes() + int64(w.CloudWrites()); writes != lastWrites || !w.Cloud.Idle() {
			quietSince, lastWrites = o.Listings(), writes
		}
		g.Expect(o.Listings() >= quietSince+2).To(gomega.BeTrue(), "no quiet resync yet; last seen: %v", unsettled)
		if unsettled = w.unsettled(); unsettled != nil {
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
	addresses []cloudmodel.Address
}

func (w *World) unsettled() (err error) {
	s := snapshot{w, w.IPs(), w.Pools(), w.Nodes(), w.Cloud.Addresses()}
	for i := range s.ips {
		if fault := s.checkIP(&s.ips[i]); fault != "" {
			err = errors.Join(err, fmt.Errorf("ExternalIP %s %s: %s", s.ips[i].Name, fault, Message(&s.ips[i])))
		}
	}
	for i := range s.nodes {
		if fault := s.checkNode(&s.nodes[i]); fault != "" {
			err = errors.Join(err, fmt.Errorf("node %s %s", s.nodes[i].Name, fault))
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
	return err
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

func (s snapshot) paused(ip *v1alpha1.ExternalIP) bool {
	return ip.Spec.Paused || first(s.pools, func(p *v1alpha1.ExternalIPPool) bool { return p.Name == ip.Pool() && p.Spec.Paused }) != nil
}

// occupied reports whether a node has, or is promised, an address that is not ip's.
func (s snapshot) occupied(node *corev1.Node, ip *v1alpha1.ExternalIP) bool {
	return first(s.addresses, func(a *cloudmodel.Address) bool { return a.Instance == InstanceOf(node) && a.ID != ip.AddressID() }) != nil ||
		first(s.ips, func(other *v1alpha1.ExternalIP) bool {
			return other.Name != ip.Name && s.paused(other) && other.Status.Binding != nil && other.Status.Binding.NodeName == node.Name
		}) != nil
}

func (s snapshot) running(node *corev1.Node) (exists bool) {
	s.Cloud.ByHand(func(tx *cloudmodel.Tx) { _, exists = tx.Instance(InstanceOf(node)) })
	return exists
}

func (s snapshot) checkIP(ip *v1alpha1.ExternalIP) string {
	status := ip.Status
	switch paused := s.paused(ip); {
	case status.ObservedGeneration != ip.Generation:
		return "has not been seen"
	case paused != meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionPaused):
		return "has the wrong Paused condition"
	case paused:
		return ""
	}
	address := first(s.addresses, func(a *cloudmodel.Address) bool {
		return a.ID == ip.AddressID() || ip.AddressID() == "" && ip.Spec.Existing != nil && slices.Contains([]string{a.ID, a.IP}, string(ip.Spec.Existing.Address))
	})
	if address != nil && status.AddressID != "" && (status.PublicIPAddress != address.IP || status.InstanceID != address.Instance) {
		return "does not match the cloud's " + describe(address)
	}
	reason := placement.ProblemOf(status.Conditions, v1alpha1.ConditionReady).Reason
	if !s.calledFor(ip, address, reason) {
		return fmt.Sprintf("has the reason %s, but the cloud has %s", reason, describe(address))
	}
	if ip.DeletionTimestamp != nil && (ip.Spec.ReclaimPolicy == v1alpha1.ReclaimRetain ||
		!slices.Contains([]v1alpha1.Reason{v1alpha1.ReasonAssociatedElsewhere, v1alpha1.ReasonUntagged, v1alpha1.ReasonReleasedOnUnbind}, reason)) {
		return "has a stuck finalizer"
	}
	return ""
}

// calledFor reports whether a reason is true and may last.
func (s snapshot) calledFor(ip *v1alpha1.ExternalIP, address *cloudmodel.Address, reason v1alpha1.Reason) bool {
	if address == nil {
		return reason == v1alpha1.ReasonLost && ip.AddressID() != "" || reason == v1alpha1.ReasonAddressNotFound && ip.Spec.Existing != nil ||
			reason == v1alpha1.ReasonInvalidSpec
	}
	cluster, wanted := address.Tags[v1alpha1.TagCluster], s.node(ip.Spec.NodeName)
	inPlace := wanted != nil && InstanceOf(wanted) == address.Instance
	owned := ip.ObserveOnly() || cluster == s.ID && address.Tags[v1alpha1.TagName] == ip.Name && s.tagsInStep(ip, address)
	// One that was taken over stays with the other cluster's instance until a node here wants it.
	parked := !address.Bound() || address.Instance != "" && ip.Status.TakeOver != nil && ip.Status.TakeOver.InstanceID == address.Instance
	switch reason {
	case v1alpha1.ReasonAssociated:
		return owned && (inPlace || ip.Spec.NodeName == "" && address.Bound() && (ip.Spec.NodeSelector != nil || ip.Spec.FollowPod != nil || ip.ObserveOnly()))
	case v1alpha1.ReasonReserved:
		return owned && parked && ip.Spec.NodeName == ""
	case v1alpha1.ReasonNodeNotFound:
		return owned && parked && wanted == nil
	case v1alpha1.ReasonNodeOccupied:
		return !inPlace && (wanted != nil && s.occupied(wanted, ip) || ip.Spec.FollowPod != nil)
	case v1alpha1.ReasonInstanceNotFound:
		return wanted != nil && !s.running(wanted) || ip.Spec.NodeName == "" && s.eligible(ip) == nil
	case v1alpha1.ReasonNoEligibleNode:
		return s.eligible(ip) == nil
	case v1alpha1.ReasonAssociatedElsewhere, v1alpha1.ReasonReleasedOnUnbind, v1alpha1.ReasonAddressUnusable:
		return address.Bound() && (!inPlace || ip.DeletionTimestamp != nil)
	case v1alpha1.ReasonUntagged:
		return cluster == ""
	case v1alpha1.ReasonOwnedElsewhere:
		return cluster != "" && cluster != s.ID
	case v1alpha1.ReasonAddressInUse:
		return first(s.ips, func(other *v1alpha1.ExternalIP) bool {
			return other.Name != ip.Name && (other.AddressID() == address.ID || other.Name == address.Tags[v1alpha1.TagName])
		}) != nil
	case v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonNoEligiblePod, v1alpha1.ReasonNotAssociated, v1alpha1.ReasonNodeUnsupported:
		return true
	default:
		return false
	}
}

func (s snapshot) tagsInStep(ip *v1alpha1.ExternalIP, address *cloudmodel.Address) bool {
	policy := string(ip.Spec.ReclaimPolicy)
	// Tencent Cloud takes no empty value. An object that is unready for another reason gives that one.
	impossible := s.Cloud.Tencent != nil && slices.Contains(slices.Collect(maps.Values(ip.Spec.Tags)), "") &&
		!meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionReady)
	return (impossible || labels.SelectorFromValidatedSet(labels.Set(ip.Spec.Tags)).Matches(labels.Set(address.Tags))) &&
		(policy == "" || address.Tags[v1alpha1.TagReclaim] == policy)
}

func ready(node *corev1.Node) bool { return node.Status.Conditions[0].Status == corev1.ConditionTrue }

// eligible returns a node that a floating address could go to, or nil.
func (s snapshot) eligible(ip *v1alpha1.ExternalIP) *corev1.Node {
	selector, _ := metav1.LabelSelectorAsSelector(ip.Spec.NodeSelector)
	return first(s.nodes, func(node *corev1.Node) bool {
		return selector.Matches(labels.Set(node.Labels)) && ready(node) && !node.Spec.Unschedulable && s.running(node) && !s.occupied(node, ip)
	})
}

func (s snapshot) checkNode(node *corev1.Node) string {
	holder := first(s.ips, func(ip *v1alpha1.ExternalIP) bool {
		return ip.Status.NodeName == node.Name && ip.Status.InstanceID == InstanceOf(node)
	})
	shown, asks := node.Labels[v1alpha1.LabelAddress], node.Labels[v1alpha1.LabelPool]
	pool := first(s.pools, func(p *v1alpha1.ExternalIPPool) bool { return p.Name == asks })
	switch {
	case holder == nil && shown != "":
		return "shows an address that it does not hold"
	case holder != nil && (shown == "" || Tainted(node)):
		return "holds an address and does not show it"
	case holder != nil && !s.paused(holder) && shown != holder.Status.PublicIPAddress &&
		first(s.ips, func(ip *v1alpha1.ExternalIP) bool { return s.paused(ip) && ip.Status.PublicIPAddress == shown }) == nil:
		return "shows the wrong address"
	// Under a watch filter, a pool that does not exist is nobody's.
	case holder != nil || asks == "" || pool == nil && s.Shared:
		return ""
	case !Tainted(node):
		return "waits without a taint"
	}

	spokenFor := first(s.ips, func(ip *v1alpha1.ExternalIP) bool {
		return ip.Spec.NodeName == node.Name || ip.Status.NodeName == node.Name
	}) != nil
	if pool == nil || pool.Spec.Paused || pool.DeletionTimestamp != nil || spokenFor || node.Spec.Unschedulable || !ready(node) || s.occupied(node, &v1alpha1.ExternalIP{}) {
		return ""
	}
	limit := pool.Spec.MaxAddresses
	room, overfull := limit == nil || pool.Status.Total < *limit, limit != nil && pool.Status.Total > *limit
	if pool.Status.WaitingNodes == 0 || pool.Status.Free > 0 && !overfull || room && pool.MayAllocate() {
		return "waits for no reason"
	}
	return ""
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
	case pool.DeletionTimestamp != nil && total == 0 && !pool.Spec.Paused:
		return "has a stuck finalizer"
	}
	return ""
}

// leaked reports whether an address of ours that could be released has no object. Without the sweep's release,
// one that a user has cut loose may stay, and only one that was never published counts.
func (s snapshot) leaked(address cloudmodel.Address) bool {
	if address.Tags[v1alpha1.TagCluster] != s.ID || address.Tags[v1alpha1.TagReclaim] != string(v1alpha1.ReclaimDelete) || address.Bound() {
		return false
	}
	s.mu.Lock()
	published := s.ledger.everPublished.Has(address.ID)
	s.mu.Unlock()
	return (!published || s.Operator().Options.OrphanPolicy == orphan.Release) && first(s.ips, func(ip *v1alpha1.ExternalIP) bool {
		return ip.AddressID() == address.ID || s.paused(ip) && ip.Name == address.Tags[v1alpha1.TagName] ||
			ip.Spec.Existing != nil && slices.Contains([]string{address.ID, address.IP}, string(ip.Spec.Existing.Address))
	}) == nil && first(s.pools, func(p *v1alpha1.ExternalIPPool) bool {
		return p.Name == address.Tags[v1alpha1.TagPool] && (p.Spec.Paused || p.DeletionTimestamp != nil)
	}) == nil
}
