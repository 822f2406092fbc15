package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
)

// readNamespaces returns the namespaces, with the labels that the files give them. It reads none unless a pool
// serves claims.
func readNamespaces(ctx context.Context, request Request, objects []client.Object) ([]client.Object, error) {
	servesClaims := func(object client.Object) bool {
		pool, isPool := object.(*v1alpha1.ExternalIPPool)
		return isPool && pool.Spec.Claims != nil
	}
	if !slices.ContainsFunc(objects, servesClaims) {
		return nil, nil
	}
	labels := map[string]map[string]string{}
	add := func(object metav1.Object) {
		if labels[object.GetName()] == nil {
			labels[object.GetName()] = map[string]string{corev1.LabelMetadataName: object.GetName()}
		}
		maps.Copy(labels[object.GetName()], object.GetLabels())
	}
	err := readAll(ctx, request.Cluster, &corev1.NamespaceList{}, func(object runtime.Object) error {
		if namespace, ok := object.(metav1.Object); ok {
			add(namespace)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the cluster's namespaces: %w", err)
	}
	for _, document := range request.Files.Skipped {
		if !request.Delete && isNamespace(document) {
			add(document)
		}
	}
	var namespaces []client.Object
	for name, labels := range labels {
		namespaces = append(namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	}
	return namespaces, nil
}

func isNamespace(document manifest.Document) bool {
	return document.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace") && document.GetName() != ""
}

// deletedNamespaces returns those whose deletion is previewed, which takes their claims and pods along.
func deletedNamespaces(request Request) sets.Set[string] {
	names := sets.New[string]()
	for _, document := range request.Files.Skipped {
		if request.Delete && isNamespace(document) {
			names.Insert(document.GetName())
		}
	}
	return names
}

func deleteClaimsIn(store *manifest.Store, namespaces sets.Set[string]) (changes []manifest.Change) {
	for _, object := range store.Objects() {
		if namespaces.Has(object.GetNamespace()) {
			change := store.Delete(manifest.Document{Unstructured: object}, time.Now())
			change.Note = "it goes with its namespace"
			changes = append(changes, change)
		}
	}
	return changes
}

// readNamedPods returns the pods that an object names and that lack our label, as the operator would label them.
func readNamedPods(ctx context.Context, cluster client.Reader, objects []client.Object) ([]client.Object, error) {
	named, labelled := sets.New[client.ObjectKey](), sets.New[client.ObjectKey]()
	for _, object := range objects {
		switch typed := object.(type) {
		case *corev1.Pod:
			labelled.Insert(client.ObjectKeyFromObject(typed))
		case *v1alpha1.ExternalIPClaim:
			named.Insert(client.ObjectKey{Namespace: typed.Namespace, Name: string(typed.Spec.PodName)})
		case *v1alpha1.ExternalIP:
			if follow := typed.Spec.FollowPod; follow != nil {
				named.Insert(client.ObjectKey{Namespace: follow.Namespace, Name: string(follow.Name)})
			}
		}
	}
	var pods []client.Object
	for key := range named.Difference(labelled) {
		pod, err := kube.FindIn[corev1.Pod](ctx, cluster, key)
		if err != nil {
			return nil, fmt.Errorf("cannot read pod %s: %w", key, err)
		}
		if pod != nil {
			kube.Trim(pod)
			metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelUse, "")
			pods = append(pods, pod)
		}
	}
	return pods, nil
}

// claimProblems returns the claims that would have no member. The problem of any other claim is its member's.
func claimProblems(claims []v1alpha1.ExternalIPClaim, pools []v1alpha1.ExternalIPPool) (found []Problem) {
	demand := poolplan.NewDemand(pools)
	for i := range claims {
		claim := &claims[i]
		problem := problems.Of(claim.Status.Conditions, v1alpha1.ConditionReady)
		if demand.Pool(claim.Spec.PoolName) == nil {
			problem = problems.NoSuchPool(claim.Spec.PoolName)
		} else if claim.Status.ExternalIPName != "" || problem.Reason == "" {
			continue
		}
		found = append(found, Problem{
			Kind: manifest.KindClaim, Name: client.ObjectKeyFromObject(claim).String(),
			Reason: problem.Reason, Message: problem.Message,
		})
	}
	return found
}
