package memorycluster

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"externalip.dev/operator/internal/kube"
)

var _ client.Client = (*Cluster)(nil)

func unsupported(what string) error {
	return fmt.Errorf("%s in a cluster that is in memory: %w", what, errors.ErrUnsupported)
}

// requireTyped refuses a list that would look empty whatever the cluster has.
func requireTyped(list client.ObjectList) error {
	switch list.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadataList:
		return unsupported("a list with no Go type of its own")
	}
	return nil
}

// Scheme returns the operator's.
func (*Cluster) Scheme() *runtime.Scheme { return kube.NewScheme() }

// GroupVersionKindFor answers from the scheme.
func (c *Cluster) GroupVersionKindFor(object runtime.Object) (schema.GroupVersionKind, error) {
	return apiutil.GVKForObject(object, c.Scheme())
}

// RESTMapper returns one that knows no kind.
func (*Cluster) RESTMapper() meta.RESTMapper { return meta.NewDefaultRESTMapper(nil) }

// IsObjectNamespaced is not supported.
func (*Cluster) IsObjectNamespaced(runtime.Object) (bool, error) {
	return false, unsupported("IsObjectNamespaced")
}

// Apply is not supported.
func (*Cluster) Apply(context.Context, runtime.ApplyConfiguration, ...client.ApplyOption) error {
	return unsupported("Apply")
}

// DeleteAllOf is not supported.
func (*Cluster) DeleteAllOf(context.Context, client.Object, ...client.DeleteAllOfOption) error {
	return unsupported("DeleteAllOf")
}

// SubResource returns a client whose every call fails.
func (*Cluster) SubResource(name string) client.SubResourceClient {
	return unsupportedSubResource(name)
}

type unsupportedSubResource string

func (s unsupportedSubResource) refuse(verb string) error {
	return unsupported(verb + " on the subresource " + string(s))
}

func (s unsupportedSubResource) Get(
	context.Context, client.Object, client.Object, ...client.SubResourceGetOption,
) error {
	return s.refuse("Get")
}

func (s unsupportedSubResource) Create(
	context.Context, client.Object, client.Object, ...client.SubResourceCreateOption,
) error {
	return s.refuse("Create")
}

func (s unsupportedSubResource) Update(context.Context, client.Object, ...client.SubResourceUpdateOption) error {
	return s.refuse("Update")
}

func (s unsupportedSubResource) Patch(
	context.Context, client.Object, client.Patch, ...client.SubResourcePatchOption,
) error {
	return s.refuse("Patch")
}

func (s unsupportedSubResource) Apply(
	context.Context, runtime.ApplyConfiguration, ...client.SubResourceApplyOption,
) error {
	return s.refuse("Apply")
}
