package kube

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
)

// Index is a lookup in the cache, in place of a scan.
type Index string

// The indexes.
const (
	// ByNode finds the ExternalIPs that name, hold or are on their way to a node, and the pods on it.
	ByNode Index = "node"
	// ByAddress finds the ExternalIPs that refer to an id or IP.
	ByAddress Index = "address"
	// ByInstance finds the node of an instance, and the ExternalIPs on it or on their way to it.
	ByInstance Index = "instance"
	// ByTrait finds objects by one of the traits below.
	ByTrait Index = "trait"
	// ByUse finds pods by their label externalip.dev/use.
	ByUse Index = "use"
	// ByName finds nodes by their label externalip.dev/name.
	ByName Index = "name"
	// ByClaimFrom finds pods by their annotation externalip.dev/claim-from.
	ByClaimFrom Index = "claimFrom"
	// ByDNSName finds the ExternalIPs that have a dnsName.
	ByDNSName Index = "dnsName"
)

// Seeking is the trait of a floating ExternalIP that has found no node that will take it.
const Seeking = "seeking"

// WithoutVacantNode is the trait of a floating ExternalIP that needs a node now, and finds none vacant.
const WithoutVacantNode = "without-vacant-node"

// WaitsOnNode is the trait of an ExternalIP that is bound, and that only an occupant keeps from moving.
const WaitsOnNode = "waits-on-node"

// WaitsWithEndpointOn is the trait of a floating member that is not where it should be, for each node with a ready
// endpoint of its Service. A member with more than fewEndpointNodes of those does not get this trait.
func WaitsWithEndpointOn(node string) string { return "endpoint/" + node }

const fewEndpointNodes = 8

// UnreadyOnNode is the trait of an ExternalIP that follows pods or endpoints, and is on a node but not as it should be.
const UnreadyOnNode = "unready-on-node"

// WithoutStandby is the trait of an ExternalIP that has a probe or a planned move, and no node to go to.
const WithoutStandby = "without-standby"

// CountingOn is the trait of an ExternalIP that has this node as its standby.
func CountingOn(node string) string { return "standby/" + node }

// RefusedAddition is the trait of an ExternalIP that has left a node which the cloud refuses an external IP.
const RefusedAddition = "refused-addition"

// OnPod is the trait of an ExternalIP that has recorded a binding to a pod's own IP.
const OnPod = "on-pod"

// AwaitingPorts is the trait of a node whose taint a firewall has been keeping.
const AwaitingPorts = "awaiting-ports"

// Membership is the trait of a pool's members.
func Membership(pool string) string { return "pool/" + pool }

// Serving is the trait of a member that serves a claim of this name.
func Serving(claim client.ObjectKey) string { return "claim/" + claim.String() }

// Naming is the trait of an ExternalIP whose followPod names this pod, and of a claim whose podName does.
func Naming(pod client.ObjectKey) string { return "pod/" + pod.String() }

// Is selects the objects that have a value.
func (x Index) Is(value string) client.ListOption { return client.MatchingFields{string(x): value} }

// IPs returns cached ExternalIPs, which the caller must not change.
func (x Index) IPs(ctx context.Context, cache client.Reader, value string) ([]v1alpha1.ExternalIP, error) {
	var list v1alpha1.ExternalIPList
	err := cache.List(ctx, &list, x.Is(value), client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// Nodes returns cached Nodes, which the caller must not change.
func (x Index) Nodes(ctx context.Context, cache client.Reader, value string) ([]corev1.Node, error) {
	var list corev1.NodeList
	err := cache.List(ctx, &list, x.Is(value), client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// Pods returns cached Pods, which the caller must not change.
func (x Index) Pods(ctx context.Context, cache client.Reader, value string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := cache.List(ctx, &list, x.Is(value), client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// AddIndexes must be called before the cache starts.
func AddIndexes(
	ctx context.Context, indexer client.FieldIndexer, identify func(*corev1.Node) (string, error),
) error {
	return errors.Join(
		AddIndex(ctx, indexer, ByNode, NodesOf),
		AddIndex(ctx, indexer, ByDNSName, func(ip *v1alpha1.ExternalIP) []string {
			return []string{string(ip.Spec.DNSName)}
		}),
		AddIndex(ctx, indexer, ByTrait, func(claim *v1alpha1.ExternalIPClaim) []string {
			if claim.Spec.PodName == "" {
				return nil
			}
			return []string{Naming(client.ObjectKey{Namespace: claim.Namespace, Name: string(claim.Spec.PodName)})}
		}),
		AddIndex(ctx, indexer, ByName, func(node *corev1.Node) []string {
			return []string{node.Labels[v1alpha1.LabelName]}
		}),
		AddIndex(ctx, indexer, ByTrait, func(node *corev1.Node) []string {
			if _, awaits := node.Annotations[v1alpha1.AnnotationPortsAwaitedSince]; !awaits {
				return nil
			}
			return []string{AwaitingPorts}
		}),
		AddIndex(ctx, indexer, ByTrait, traitsOf),
		AddIndex(ctx, indexer, ByAddress, (*v1alpha1.ExternalIP).AddressRefs),
		AddIndex(ctx, indexer, ByInstance, func(ip *v1alpha1.ExternalIP) []string {
			binding, move := records.BindingOf(&ip.Status), records.MoveOf(&ip.Status)
			instances := []string{ip.Status.InstanceID, binding.InstanceID, move.From.InstanceID, move.To.InstanceID}
			for _, replaced := range ip.Status.ReplacedIPs {
				instances = append(instances, replaced.InstanceID)
			}
			return instances
		}),
		AddIndex(ctx, indexer, ByInstance, func(node *corev1.Node) []string {
			instance, _ := identify(node)
			return []string{instance}
		}),
		AddIndex(ctx, indexer, ByNode, func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} }),
		AddIndex(ctx, indexer, ByClaimFrom, func(pod *corev1.Pod) []string {
			return []string{pod.Annotations[v1alpha1.AnnotationClaimFrom]}
		}),
		AddIndex(ctx, indexer, ByUse, func(pod *corev1.Pod) []string {
			return []string{pod.Labels[v1alpha1.LabelUse]}
		}),
	)
}

// AddIndex adds one index to a cache that has not started.
func AddIndex[T any, P Object[T]](
	ctx context.Context, indexer client.FieldIndexer, index Index, values func(P) []string,
) error {
	return indexer.IndexField(ctx, P(new(T)), string(index), func(object client.Object) []string {
		typed, ok := object.(P)
		if !ok {
			return nil
		}
		return slices.Compact(slices.DeleteFunc(values(typed), func(value string) bool { return value == "" }))
	})
}

// NodesOf names the nodes that ip concerns. Some may be empty or the same.
func NodesOf(ip *v1alpha1.ExternalIP) []string {
	binding, move := records.BindingOf(&ip.Status), records.MoveOf(&ip.Status)
	return []string{ip.Spec.NodeName, ip.Status.NodeName, binding.NodeName, move.From.NodeName, move.To.NodeName}
}

func traitsOf(ip *v1alpha1.ExternalIP) (traits []string) {
	if pool := ip.Pool(); pool != "" {
		traits = append(traits, Membership(pool))
	}
	if ip.Claimed() {
		traits = append(traits, Serving(ip.Claim()))
	}
	if follow := ip.Spec.FollowPod; follow != nil && follow.Name != "" {
		traits = append(traits, Naming(client.ObjectKey{Namespace: follow.Namespace, Name: string(follow.Name)}))
	}
	standby, planned := ip.Status.StandbyNodeName, ip.Status.PlannedMove
	if planned != nil {
		standby = planned.NodeName
	}
	if standby != "" {
		traits = append(traits, CountingOn(standby))
	} else if planned != nil || meta.IsStatusConditionFalse(ip.Status.Conditions, v1alpha1.ConditionFailoverReady) {
		traits = append(traits, WithoutStandby)
	}
	if records.RefusedNodes(&ip.Status) > 0 {
		traits = append(traits, RefusedAddition)
	}
	if records.BindingOf(&ip.Status).PodIP != "" {
		traits = append(traits, OnPod)
	}
	if ip.PlacementMode() == v1alpha1.PlacementFloating && IsSeeking(ip) {
		traits = append(traits, Seeking)
	}
	if ip.Status.Binding != nil && records.WaitOf(&ip.Status).For == v1alpha1.WaitVacantNode {
		traits = append(traits, WaitsOnNode)
	}
	if claim := ip.Spec.ClaimRef; claim != nil && claim.EndpointNodes != nil && !ip.SpecMet() &&
		len(claim.EndpointNodes.Ready) <= fewEndpointNodes {
		for _, node := range claim.EndpointNodes.Ready {
			traits = append(traits, WaitsWithEndpointOn(node))
		}
	}
	if FindsNoVacantNode(ip) {
		traits = append(traits, WithoutVacantNode)
	}
	if (ip.Spec.FollowPod != nil || ip.Claimed()) && ip.Status.NodeName != "" && !ip.SpecMet() {
		traits = append(traits, UnreadyOnNode)
	}
	return traits
}

// FindsNoVacantNode reports whether a floating address must move, or have a first node, and has nowhere to go.
func FindsNoVacantNode(ip *v1alpha1.ExternalIP) bool {
	return ip.PlacementMode() == v1alpha1.PlacementFloating && records.LacksNode(&ip.Status) && !ip.Deleting() &&
		!meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionPaused)
}

// IsSeeking reports whether an address that picks its own node has no good one. It leaves out those that are on their
// way. Waking them for each change to any node would make the cost of a mass failover grow with the square of its size.
func IsSeeking(ip *v1alpha1.ExternalIP) bool {
	if meta.FindStatusCondition(ip.Status.Conditions, v1alpha1.ConditionReady) == nil || ip.SpecMet() {
		return false
	}
	onItsWay := []v1alpha1.WaitKind{
		v1alpha1.WaitAllocation, v1alpha1.WaitBinding, v1alpha1.WaitUnbinding, v1alpha1.WaitTurn,
	}
	return !slices.Contains(onItsWay, records.WaitOf(&ip.Status).For)
}
