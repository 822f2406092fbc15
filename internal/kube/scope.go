// Package kube holds what the controllers share on the Kubernetes side.
package kube

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// Scope is the value of --watch-filter. Caches ignore it, so that no other installation's object looks absent.
type Scope string

// Has reports whether a custom resource is this installation's to handle.
func (s Scope) Has(object client.Object) bool {
	return s == "" || object.GetLabels()[v1alpha1.LabelWatchFilter] == string(s)
}

// Uninstalling asks the API server whether the CRD with this plural name is being deleted.
func Uninstalling(ctx context.Context, live client.Reader, plural string) (bool, error) {
	var crd metav1.PartialObjectMetadata
	crd.SetGroupVersionKind(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"})
	err := live.Get(ctx, client.ObjectKey{Name: plural + "." + v1alpha1.GroupVersion.Group}, &crd)
	return crd.DeletionTimestamp != nil, err
}

// Name gives each installation in a namespace its own Lease and report. The chart computes the same.
func (s Scope) Name(base string) string {
	if s == "" {
		return base
	}
	sum := sha256.Sum256([]byte(s))
	return base + "-" + hex.EncodeToString(sum[:4])
}
