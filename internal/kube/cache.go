package kube

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

const pageSize = 200

// AnnotationPodInterface is on a pod that EKS has given a security group of its own. The cache drops its value.
const AnnotationPodInterface = "vpc.amazonaws.com/pod-eni"

// CacheOptions keep only labelled pods, and of every object only what a controller reads.
func CacheOptions() (cache.Options, error) {
	labelled, err := labels.NewRequirement(v1alpha1.LabelUse, selection.Exists, nil)
	if err != nil {
		return cache.Options{}, err
	}
	return cache.Options{
		ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Label: labels.NewSelector().Add(*labelled)}},
		DefaultTransform: func(object any) (any, error) {
			if typed, ok := object.(runtime.Object); ok {
				Trim(typed)
			}
			return object, nil
		},
		NewInformer:                 newInformer,
		ReaderFailOnMissingInformer: true,
	}, nil
}

func newInformer(
	source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	pages := paged(retrying(toolscache.ToListerWatcherWithContext(source)))
	return toolscache.NewSharedIndexInformer(pages, example, resync, indexers)
}

// retrying hides an outage of the API server from an informer, whose own backoff grows to a minute.
func retrying(source toolscache.ListerWatcherWithContext) *toolscache.ListWatch {
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return RetryWhileUnavailable(ctx, func() (runtime.Object, error) {
				return source.ListWithContext(ctx, options)
			})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return RetryWhileUnavailable(ctx, func() (watch.Interface, error) {
				return source.WatchWithContext(ctx, options)
			})
		},
	}
}

// paged lists in pages and trims each as it comes. Where the API server cannot stream, an informer would
// otherwise keep every Node whole at once, and might start from a stale replica's view.
func paged(source toolscache.ListerWatcherWithContext) *toolscache.ListWatch {
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.ResourceVersion, options.ResourceVersionMatch, options.Limit = "", "", pageSize
			page, err := source.ListWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return page, meta.EachListItem(page, func(object runtime.Object) error {
				Trim(object)
				return nil
			})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return source.WatchWithContext(ctx, options)
		},
	}
}

// Trim drops what no controller reads.
func Trim(object runtime.Object) {
	switch typed := object.(type) {
	case *corev1.Node:
		trimNode(typed)
	case *corev1.Pod:
		owners, hasBranch := typed.OwnerReferences, metav1.HasAnnotation(typed.ObjectMeta, AnnotationPodInterface)
		trimMeta(&typed.ObjectMeta)
		if hasBranch {
			typed.Annotations[AnnotationPodInterface] = ""
		}
		if metav1.HasAnnotation(typed.ObjectMeta, v1alpha1.AnnotationClaimFrom) {
			typed.OwnerReferences = owners // They decide whether its claim outlives it.
		}
		typed.Spec = corev1.PodSpec{
			NodeName: typed.Spec.NodeName, HostNetwork: typed.Spec.HostNetwork,
			ReadinessGates: typed.Spec.ReadinessGates,
			Containers:     onlyHostPorts(slices.Concat(typed.Spec.InitContainers, typed.Spec.Containers)),
		}
		typed.Status = corev1.PodStatus{
			Phase: typed.Status.Phase, Conditions: typed.Status.Conditions, PodIP: typed.Status.PodIP,
		}
	case *v1alpha1.ExternalIP:
		trimIP(typed)
	case *corev1.Namespace:
		trimMeta(&typed.ObjectMeta)
	case metav1.Object:
		typed.SetManagedFields(nil)
	}
}

// onlyHostPorts keeps the ports that a claim's probe may name.
func onlyHostPorts(containers []corev1.Container) []corev1.Container {
	var ports []corev1.ContainerPort
	for _, container := range containers {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				ports = append(ports, corev1.ContainerPort{HostPort: port.HostPort, Protocol: port.Protocol})
			}
		}
	}
	if len(ports) == 0 {
		return nil
	}
	return []corev1.Container{{Ports: ports}}
}

// trimNode also drops the heartbeat, so that two versions are equal unless something of interest changed.
func trimNode(node *corev1.Node) {
	trimMeta(&node.ObjectMeta)
	node.Labels = interned(node.Labels)
	node.Spec = corev1.NodeSpec{
		ProviderID: node.Spec.ProviderID, Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints,
	}
	status := corev1.NodeStatus{DaemonEndpoints: node.Status.DaemonEndpoints}
	status.NodeInfo.BootID = node.Status.NodeInfo.BootID
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			status.Conditions = []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: condition.Status, LastTransitionTime: condition.LastTransitionTime,
			}}
		}
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeExternalIP || address.Type == corev1.NodeInternalIP {
			status.Addresses = append(status.Addresses, address)
		}
	}
	node.Status = status
}

// trimIP shares the text that the members of a pool have in common.
func trimIP(ip *v1alpha1.ExternalIP) {
	ip.ManagedFields, ip.Labels = nil, interned(ip.Labels)
	ip.Kind, ip.APIVersion = intern(ip.Kind), intern(ip.APIVersion)
	ip.Status.Conditions = slices.Clone(ip.Status.Conditions) // The decoder leaves spare room.
	for i := range ip.Status.Conditions {
		c := &ip.Status.Conditions[i]
		c.Type, c.Reason = intern(c.Type), intern(c.Reason)
	}
}

func intern(text string) string { return unique.Make(text).Value() }

func trimMeta(object *metav1.ObjectMeta) {
	object.ManagedFields, object.OwnerReferences, object.Finalizers = nil, nil, nil
	maps.DeleteFunc(object.Annotations, func(key, _ string) bool {
		return !strings.HasPrefix(key, v1alpha1.KeyPrefix)
	})
}

// interned shares the text of labels between objects, most of which have the same ones.
func interned(labels map[string]string) map[string]string {
	if labels == nil {
		return nil
	}
	shared := make(map[string]string, len(labels))
	for key, value := range labels {
		shared[intern(key)] = intern(value)
	}
	return shared
}
