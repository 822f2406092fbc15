package node

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
)

// addressOutlivedObject reports whether a node still has the address of an ExternalIP that has gone, as it does when
// the CRDs are deleted. Such a node is left as it is, because it works and pods select it by its labels.
func (r *Reconciler) addressOutlivedObject(ctx context.Context, in input) (bool, error) {
	name := in.node.Annotations[v1alpha1.AnnotationName]
	if in.bound != nil || name == "" {
		return false, nil
	}
	if ip, err := kube.Find[v1alpha1.ExternalIP](ctx, r.Client, name); ip != nil || err != nil {
		return false, err
	}
	if r.Inventory != nil {
		address := r.Inventory.Find(in.node.Annotations[v1alpha1.AnnotationAddressID])
		stillThere := address.Association.InstanceID == in.facts.Instance && ownership.Of(address.Tags).Name == name
		if stillThere || r.Inventory.Listing().At.IsZero() {
			return true, nil
		}
	}
	// An address that was only observed has no tag to go by.
	uninstalling, err := kube.Uninstalling(ctx, r.Live, "externalips")
	return uninstalling || apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}
