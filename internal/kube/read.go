package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/placement"
)

// Object is a pointer to the Kubernetes type T.
type Object[T any] interface {
	*T
	client.Object
}

// Find returns the cluster-scoped object of that name, or nil if there is none.
func Find[T any, P Object[T]](ctx context.Context, reader client.Reader, name string) (P, error) {
	if name == "" {
		return nil, nil
	}
	object := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Demand reads every pool.
func Demand(ctx context.Context, reader client.Reader) (placement.Demand, error) {
	var pools v1alpha1.ExternalIPPoolList
	err := reader.List(ctx, &pools, client.UnsafeDisableDeepCopy)
	return placement.NewDemand(pools.Items), err
}

// Holder returns the cached ExternalIP that is on a node, or nil. A node that comes back under the same name
// with another instance holds nothing.
func Holder(ctx context.Context, cache client.Reader, node placement.Node) (*v1alpha1.ExternalIP, error) {
	ips, err := ByNode.IPs(ctx, cache, node.Name)
	var holder *v1alpha1.ExternalIP
	for i := range ips {
		ip := &ips[i]
		if ip.Status.NodeName != node.Name || ip.Status.InstanceID != node.Instance {
			continue
		}
		if holder == nil || holder.ObserveOnly() && !ip.ObserveOnly() || holder.ObserveOnly() == ip.ObserveOnly() && ip.Name < holder.Name {
			holder = ip
		}
	}
	return holder, err
}

// Uninstalling asks the API server whether the CRD with this plural name is being deleted.
func Uninstalling(ctx context.Context, live client.Reader, plural string) (bool, error) {
	var crd metav1.PartialObjectMetadata
	crd.SetGroupVersionKind(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"})
	err := live.Get(ctx, client.ObjectKey{Name: plural + "." + v1alpha1.GroupVersion.Group}, &crd)
	return crd.DeletionTimestamp != nil, err
}
