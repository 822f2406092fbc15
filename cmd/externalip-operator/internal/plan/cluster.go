package plan

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/internal/kube"
)

const pageSize = 500

// readAll calls visit for each object of a list, page by page.
func readAll(
	ctx context.Context, cluster client.Reader, empty client.ObjectList, visit func(runtime.Object) error,
	options ...client.ListOption,
) error {
	for next := ""; ; {
		page, _ := empty.DeepCopyObject().(client.ObjectList)
		paging := []client.ListOption{client.Limit(pageSize), client.Continue(next)}
		if err := cluster.List(ctx, page, append(paging, options...)...); err != nil {
			return err
		}
		if err := meta.EachListItemWithAlloc(page, visit); err != nil {
			return err
		}
		next = page.GetContinue()
		if next == "" {
			return nil
		}
	}
}

// readResources returns the objects of our kinds exactly as they are stored, which applying a file depends on.
// A cluster without the CRDs has none.
func readResources(ctx context.Context, cluster client.Reader) (resources []unstructured.Unstructured, _ error) {
	for _, kind := range manifest.Kinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
		err := readAll(ctx, cluster, &list, func(object runtime.Object) error {
			if resource, ok := object.(*unstructured.Unstructured); ok {
				resource.SetManagedFields(nil)
				resources = append(resources, *resource)
			}
			return nil
		})
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("cannot list the cluster's %ss: %w", kind, err)
		}
	}
	return resources, nil
}

// cachedObjects returns what the operator's cache would have: the store's objects, the nodes and the labelled pods.
func cachedObjects(ctx context.Context, cluster client.Reader, store *manifest.Store) ([]client.Object, error) {
	var objects []client.Object
	keep := func(object runtime.Object) error {
		kube.Trim(object)
		if kept, ok := object.(client.Object); ok {
			objects = append(objects, kept)
		}
		return nil
	}
	if err := readAll(ctx, cluster, &corev1.NodeList{}, keep); err != nil {
		return nil, fmt.Errorf("cannot list the cluster's nodes: %w", err)
	}
	if err := readAll(ctx, cluster, &corev1.PodList{}, keep, client.HasLabels{v1alpha1.LabelUse}); err != nil {
		return nil, fmt.Errorf("cannot list the cluster's pods: %w", err)
	}
	for _, resource := range store.Objects() {
		var typed client.Object
		switch resource.GetKind() {
		case manifest.KindPool:
			typed = &v1alpha1.ExternalIPPool{}
		case manifest.KindClaim:
			typed = &v1alpha1.ExternalIPClaim{}
		case manifest.KindFirewall:
			typed = &v1alpha1.ExternalIPFirewall{}
		default:
			typed = &v1alpha1.ExternalIP{}
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(resource.Object, typed); err != nil {
			return nil, fmt.Errorf("cannot read %s %q: %w", resource.GetKind(), resource.GetName(), err)
		}
		objects = append(objects, typed)
	}
	return objects, nil
}

// liveReader stands in for the API server. The copy has only labelled pods, so the pods of a node that is being
// drained come from the real cluster, once.
type liveReader struct {
	client.Reader
	real client.Reader
	pods map[string]*corev1.PodList
}

// Get takes the CNI's DaemonSet from the real cluster, since no file of a plan changes that.
func (r liveReader) Get(ctx context.Context, key client.ObjectKey, into client.Object, with ...client.GetOption) error {
	if _, isDaemonSet := into.(*appsv1.DaemonSet); isDaemonSet {
		return r.real.Get(ctx, key, into, with...)
	}
	return r.Reader.Get(ctx, key, into, with...)
}

func (r liveReader) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	pods, wantsPods := into.(*corev1.PodList)
	if !wantsPods {
		return r.Reader.List(ctx, into, options...)
	}
	query := new(client.ListOptions).ApplyOptions(options).AsListOptions().String()
	if r.pods[query] == nil {
		var read corev1.PodList
		if err := r.real.List(ctx, &read, options...); err != nil {
			return err
		}
		r.pods[query] = &read
	}
	r.pods[query].DeepCopyInto(pods)
	return nil
}
