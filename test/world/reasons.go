package world

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/problems"
)

// justified reports whether the reason of an ExternalIP's Ready condition is true and may last.
func (s snapshot) justified(ip *v1alpha1.ExternalIP, address *cloudmodel.Address, reason v1alpha1.Reason) bool {
	if reason == v1alpha1.ReasonInvalidSpec {
		return s.invalid(ip, address)
	}
	if reason == v1alpha1.ReasonCloudMismatch {
		return s.nothingShows()
	}
	if address == nil {
		return reason == v1alpha1.ReasonLost && ip.AddressID() != "" ||
			reason == v1alpha1.ReasonAddressNotFound && ip.Spec.Existing != nil
	}
	spec, candidates := ip.Spec, s.candidates(ip)
	placed := spec.NodeName != "" || spec.NodeSelector != nil || spec.FollowPod != nil
	cluster := address.Tags[v1alpha1.TagCluster]
	owned := ip.ObserveOnly() ||
		cluster == s.ID && address.Tags[v1alpha1.TagName] == ip.Name && s.tagsInStep(ip, address)
	onCandidate := slices.ContainsFunc(candidates, func(n *corev1.Node) bool {
		return InstanceOf(n) == address.Instance
	})
	onNamedNode := onCandidate && spec.NodeName != ""
	// One that was taken over stays with the other cluster's instance until a node here wants it.
	takeOver := ip.Status.TakeOver
	unused := !address.Bound() || address.Instance != "" && takeOver != nil && takeOver.InstanceID == address.Instance
	// An address stays on a node that works until the one that is named can take it.
	binding := ip.Status.Binding
	stays := binding != nil && binding.InstanceID == address.Instance && s.node(binding.NodeName) != nil

	inPlace := owned && (onCandidate || !placed && ip.ObserveOnly() && address.Bound())
	holder := s.node(ip.Status.NodeName)
	holderUnready := holder != nil && !ready(holder)

	switch reason {
	case v1alpha1.ReasonAssociated:
		return inPlace && !holderUnready
	case v1alpha1.ReasonNodeNotReady, v1alpha1.ReasonNodeStarting:
		return inPlace && holderUnready
	case v1alpha1.ReasonNodeLeaving:
		return inPlace && holderUnready && holder.Spec.Unschedulable
	case v1alpha1.ReasonProbeFailed:
		return inPlace && ip.Probe() != nil
	case v1alpha1.ReasonReserved:
		return owned && unused && !placed
	case v1alpha1.ReasonNodeNotFound:
		return owned && (unused || stays) && spec.NodeName != "" && len(candidates) == 0
	case v1alpha1.ReasonNodeOccupied:
		return !onNamedNode && spec.NodeSelector == nil && !s.deadlocked(ip) &&
			slices.ContainsFunc(candidates, func(n *corev1.Node) bool { return s.occupied(n, ip) })
	case v1alpha1.ReasonInstanceNotFound:
		ended := slices.ContainsFunc(candidates, func(n *corev1.Node) bool { return !s.running(n) })
		return ended && !s.hasEligibleNode(ip)
	case v1alpha1.ReasonNoEligibleNode:
		return spec.NodeSelector != nil && !s.hasEligibleNode(ip)
	case v1alpha1.ReasonNoEligiblePod:
		return spec.FollowPod != nil && !slices.ContainsFunc(candidates, ready)
	case v1alpha1.ReasonPoolNotFound:
		isItsPool := func(p v1alpha1.ExternalIPPool) bool { return p.Name == ip.Pool() }
		return ip.Claimed() && !slices.ContainsFunc(s.pools, isItsPool)
	case v1alpha1.ReasonPodIPUnusable:
		return ip.BindsToPod() && slices.ContainsFunc(s.pods, func(pod corev1.Pod) bool {
			return attracts(&pod, ip) && (pod.Spec.HostNetwork || !s.hasPodIP(&pod))
		})
	case v1alpha1.ReasonOutboundUsesNodeIP:
		return ip.BindsToPod() && !spec.FollowPod.InboundOnly
	case v1alpha1.ReasonNodeNotSelected:
		return !slices.ContainsFunc(candidates, ready) && slices.ContainsFunc(s.nodes, func(node corev1.Node) bool {
			return s.hasPodToFollow(&node, ip) && !allowed(ip, &node)
		})
	case v1alpha1.ReasonNodeUnsupported:
		return slices.ContainsFunc(candidates, s.unsupported)
	case v1alpha1.ReasonNodeTimedOut:
		return !onNamedNode && slices.ContainsFunc(candidates, timedOut)
	case v1alpha1.ReasonNotAssociated:
		return ip.ObserveOnly() && placed && !address.Bound()
	case v1alpha1.ReasonAssociatedElsewhere, v1alpha1.ReasonReleasedOnUnbind, v1alpha1.ReasonAddressUnusable:
		onAnotherInterface := binding != nil && binding.InterfaceID != "" && binding.InterfaceID != address.Interface
		return address.Bound() && (!onNamedNode || onAnotherInterface || ip.Deleting())
	case v1alpha1.ReasonClusterIDShared:
		return ip.Deleting() && s.idIsShared()
	case v1alpha1.ReasonUntagged:
		adoptsAgain := spec.Existing != nil && ip.Status.Origin == v1alpha1.OriginAdopted && !ip.Deleting()
		return cluster == "" && !adoptsAgain
	case v1alpha1.ReasonOwnedElsewhere:
		return cluster != "" && cluster != s.ID
	case v1alpha1.ReasonAddressInUse:
		return slices.ContainsFunc(s.ips, func(other v1alpha1.ExternalIP) bool {
			hasIt := other.AddressID() == address.ID || other.Name == address.Tags[v1alpha1.TagName]
			return other.Name != ip.Name && hasIt
		})
	default:
		return false
	}
}

// nothingShows reports whether the cloud has none of the cluster's addresses and instances, so that it cannot be
// told from another account.
func (s snapshot) nothingShows() bool {
	for i := range s.nodes {
		if s.running(&s.nodes[i]) {
			return false
		}
	}
	return !slices.ContainsFunc(s.ips, func(ip v1alpha1.ExternalIP) bool {
		return s.Cloud.Address(ip.AddressID()).ID != ""
	})
}

// idIsShared reports whether an address with the cluster's id is on an instance that is no node of it.
func (s snapshot) idIsShared() bool {
	return slices.ContainsFunc(s.addresses, func(a cloudmodel.Address) bool {
		isNode := s.nodeOn(a.Instance) != nil
		return a.Tags[v1alpha1.TagCluster] == s.ID && a.Instance != "" && !isNode
	})
}

// deadlocked reports whether an ExternalIP is one of several that each name the next one's node and could move.
func (s snapshot) deadlocked(start *v1alpha1.ExternalIP) bool {
	for ip, steps := start, 0; steps < len(s.ips); steps++ {
		wanted := ip.Spec.NodeName
		ip = first(s.ips, func(other *v1alpha1.ExternalIP) bool {
			waits := problems.Of(other.Status.Conditions, v1alpha1.ConditionReady).Reason ==
				v1alpha1.ReasonNodeOccupied
			return wanted != "" && other.Status.NodeName == wanted && waits && !s.paused(other)
		})
		if ip == nil || ip == start {
			return ip == start
		}
	}
	return false
}

// candidates returns the nodes that an ExternalIP's spec picks: by name, by selector, or by the pods on them.
func (s snapshot) candidates(ip *v1alpha1.ExternalIP) (nodes []*corev1.Node) {
	selector, err := metav1.LabelSelectorAsSelector(ip.Spec.NodeSelector)
	for i := range s.nodes {
		node := &s.nodes[i]
		selected := err == nil && selector.Matches(labels.Set(node.Labels))
		if node.Name == ip.Spec.NodeName || selected || s.hasPodToFollow(node, ip) && allowed(ip, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (s snapshot) hasPodToFollow(node *corev1.Node, ip *v1alpha1.ExternalIP) bool {
	follow := ip.Spec.FollowPod
	return follow != nil && slices.ContainsFunc(s.pods, func(pod corev1.Pod) bool {
		phase := pod.Status.Phase
		ended := pod.DeletionTimestamp != nil || phase == corev1.PodSucceeded || phase == corev1.PodFailed
		// An address stays on the IP of a pod that is terminating.
		if binding := ip.Status.Binding; binding != nil && binding.PodIP != "" && binding.PodUID == pod.UID {
			ended = phase == corev1.PodSucceeded || phase == corev1.PodFailed
		}
		lacksIP := ip.BindsToPod() && pod.Status.PodIP == "" && (ip.OnPod() || ip.Status.Binding.PodUID != pod.UID)
		return attracts(&pod, ip) && !ended && !lacksIP && pod.Spec.NodeName == node.Name
	})
}

// hasEligibleNode reports whether there is a node that a floating address could go to.
func (s snapshot) hasEligibleNode(ip *v1alpha1.ExternalIP) bool {
	return ip.Spec.NodeSelector != nil && slices.ContainsFunc(s.candidates(ip), func(node *corev1.Node) bool {
		return ready(node) && !node.Spec.Unschedulable && !timedOut(node) && s.running(node) && !s.occupied(node, ip)
	})
}

// unsupported reports whether a node is not an instance of this cloud and region.
func (s snapshot) unsupported(node *corev1.Node) bool {
	foreign := node.Spec.ProviderID != "" && node.Spec.ProviderID != s.Cloud.ProviderID(InstanceOf(node))
	return foreign || node.Labels[corev1.LabelTopologyRegion] != s.Cloud.Style.Region
}

// invalid reports whether a spec asks for what this cloud, or this object, cannot do.
func (s snapshot) invalid(ip *v1alpha1.ExternalIP, address *cloudmodel.Address) bool {
	namesAnother := address != nil && ip.Spec.Existing != nil && !namesExisting(ip, address)
	otherCloud := ip.Spec.AWS != nil && s.Cloud.EC2 == nil || ip.Spec.Tencent != nil && s.Cloud.Tencent == nil ||
		ip.Spec.GCP != nil && s.Cloud.GCE == nil
	otherCloud = otherCloud || ip.BindsToPod() && (s.Cloud.Tencent != nil || s.Cloud.GCE != nil)
	return namesAnother || otherCloud || s.hasImpossibleTag(ip)
}

var plainLabel = regexp.MustCompile(`^[a-z][-_a-z0-9]*=[-_a-z0-9]*$`)

// hasImpossibleTag reports whether a tag has an empty value on Tencent Cloud, or is no label on Google Cloud.
func (s snapshot) hasImpossibleTag(ip *v1alpha1.ExternalIP) bool {
	for key, value := range ip.Spec.Tags {
		if s.Cloud.Tencent != nil && value == "" || s.Cloud.GCE != nil && !plainLabel.MatchString(key+"="+value) {
			return true
		}
	}
	return false
}

func (s snapshot) tagsInStep(ip *v1alpha1.ExternalIP, address *cloudmodel.Address) bool {
	// An object with an impossible tag that is unready for another reason too gives that one.
	excused := s.hasImpossibleTag(ip) && !meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionReady)
	tagged := labels.SelectorFromValidatedSet(labels.Set(ip.Spec.Tags)).Matches(labels.Set(address.Tags))
	policy := string(ip.Spec.ReclaimPolicy)
	return (tagged || excused) && (policy == "" || address.Tags[v1alpha1.TagReclaim] == policy) && !Marked(*address)
}

func namesExisting(ip *v1alpha1.ExternalIP, address *cloudmodel.Address) bool {
	existing := ip.Spec.Existing
	return existing != nil && slices.Contains([]string{address.ID, address.IP, address.Name}, string(existing.Address))
}

func ready(node *corev1.Node) bool { return node.Status.Conditions[0].Status == corev1.ConditionTrue }

func timedOut(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationTimedOut)
}
