package externalip

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/provider"
)

// validate reports what this cloud cannot do of the spec.
func (g *gatherer) validate() error {
	if g.ip.BindsToPod() && g.Cloud.Parts().PodNetwork == nil {
		return provider.ErrCannotBindToPods
	}
	return g.Cloud.Validate(g.ip.Spec.AddressSpec)
}

// boundPod returns the pod to whose own IP an address is bound, or nil unless it still has that. One that is
// terminating has.
func (g *gatherer) boundPod(ctx context.Context, ip *v1alpha1.ExternalIP) *corev1.Pod {
	binding := records.BindingOf(&ip.Status)
	if binding.PodIP == "" {
		return nil
	}
	pods, err := kube.ByNode.Pods(ctx, g.Client, binding.NodeName)
	g.check(err)
	for i := range pods {
		if pod := &pods[i]; pod.UID == binding.PodUID && pod.Status.PodIP == binding.PodIP && !facts.Ended(pod) {
			return pod
		}
	}
	return nil
}

// onStrayPodIP answers for lifecycle.Input.OnStrayPodIP. Where the IP may be the node's own, the answer is no.
func (g *gatherer) onStrayPodIP(ctx context.Context, at provider.Association, node facts.Node) bool {
	secondary := node.InternalIP != "" && at.PrivateIP != "" && at.PrivateIP != node.InternalIP &&
		g.ip.Spec.DeviceIndex() == 0
	if !g.ip.BindsToPod() || records.BindingOf(&g.ip.Status).Exists() || !secondary {
		return false
	}
	pods, err := kube.ByNode.Pods(ctx, g.Client, node.Name)
	g.check(err)
	return !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.Status.PodIP == at.PrivateIP && pod.Namespace == g.ip.Spec.FollowPod.Namespace &&
			!facts.Ended(&pod) && g.isMeantBy(ctx, &pod)
	})
}

// isMeantBy is also true for a pod that means no address yet, since its claim may be about to be restored.
func (g *gatherer) isMeantBy(ctx context.Context, pod *corev1.Pod) bool {
	meant := g.attractedBy(ctx, pod)
	return meant == nil || meant.Name == g.ip.Name
}
