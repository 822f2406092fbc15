package externalip

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/provider"
)

// validate reports what this cloud cannot do of the spec.
func (g *gatherer) validate() error {
	if g.ip.BindsToPod() && !g.Cloud.Capabilities().BindsToPods {
		return provider.ErrCannotBindToPods
	}
	return g.Cloud.Validate(g.ip.Spec.AddressSpec)
}

// podKeepsIP reports whether the pod to whose own IP an address is bound still has that. One that is terminating has.
func (g *gatherer) podKeepsIP(ctx context.Context, ip *v1alpha1.ExternalIP) bool {
	binding := records.BindingOf(&ip.Status)
	if binding.PodIP == "" {
		return false
	}
	pods, err := kube.ByNode.Pods(ctx, g.Client, binding.NodeName)
	g.check(err)
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.UID == binding.PodUID && pod.Status.PodIP == binding.PodIP && !facts.Ended(&pod)
	})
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

// cniSettings lets all objects share one look at the VPC CNI in each resync period.
type cniSettings struct {
	mu           sync.Mutex
	readAt       time.Time
	podsUseOwnIP bool
}

// podsUseOwnIP reports whether the VPC CNI leaves the source of pods' connections as it is. While its settings cannot
// be read, the last answer stands, so that no unbinding waits for them.
func (g *gatherer) podsUseOwnIP(ctx context.Context, ip *v1alpha1.ExternalIP) bool {
	if !ip.BindsToPod() && !ip.OnPod() {
		return false
	}
	g.cni.mu.Lock()
	defer g.cni.mu.Unlock()
	if g.Timing.Since(g.cni.readAt) < g.Timing.Resync {
		return g.cni.podsUseOwnIP
	}
	ctx, cancel := context.WithTimeout(ctx, g.Timing.Fresh)
	defer cancel()
	var daemons appsv1.DaemonSet
	err := g.Live.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "aws-node"}, &daemons)
	if g.cni.readAt = g.Timing.Now(); client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "Cannot read the settings of the VPC CNI")
	} else {
		g.cni.podsUseOwnIP = keepsSource(daemons.Spec.Template.Spec.Containers)
	}
	return g.cni.podsUseOwnIP
}

// keepsSource believes only a value that is written in the DaemonSet itself.
func keepsSource(containers []corev1.Container) bool {
	settings := map[string]string{}
	for _, container := range containers {
		for _, variable := range container.Env {
			if container.Name == "aws-node" {
				settings[variable.Name] = variable.Value
			}
		}
	}
	external, _ := strconv.ParseBool(settings["AWS_VPC_K8S_CNI_EXTERNALSNAT"]) // The CNI takes anything else for false.
	return external
}
