package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// Object is a pointer to the Kubernetes type T.
type Object[T any] interface {
	*T
	client.Object
}

// Find returns the cluster-scoped object of that name, or nil if there is none.
func Find[T any, P Object[T]](ctx context.Context, reader client.Reader, name string) (P, error) {
	return FindIn[T, P](ctx, reader, client.ObjectKey{Name: name})
}

// FindIn does the same for an object in a namespace.
func FindIn[T any, P Object[T]](ctx context.Context, reader client.Reader, key client.ObjectKey) (P, error) {
	if key.Name == "" {
		return nil, nil
	}
	object := P(new(T))
	if err := reader.Get(ctx, key, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Uninstalling asks the API server whether the CRD with this plural name is being deleted.
func Uninstalling(ctx context.Context, live client.Reader, plural string) (bool, error) {
	var crd metav1.PartialObjectMetadata
	crd.SetGroupVersionKind(schema.GroupVersionKind{
		Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition",
	})
	err := live.Get(ctx, client.ObjectKey{Name: plural + "." + v1alpha1.GroupVersion.Group}, &crd)
	return crd.DeletionTimestamp != nil, err
}
