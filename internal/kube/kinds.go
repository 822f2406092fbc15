package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// Kind is a kind of our API group whose CRD may be absent, since Helm installs CRDs but does not upgrade them.
type Kind string

// Claims is the kind ExternalIPClaim.
const Claims Kind = "ExternalIPClaim"

// Kinds says which optional kinds are usable.
type Kinds struct{ Claims, Firewalls bool }

// Usable asks the API server whether it serves the kind, and lets us list it. A kind that we may not list counts as
// absent: its informer would never sync, and so keep every controller from starting.
func (k Kind) Usable(ctx context.Context, live client.Reader) (bool, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(string(k) + "List"))
	err := live.List(ctx, &list, client.Limit(1))
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return false, nil
	}
	return err == nil, err
}
