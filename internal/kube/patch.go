package kube

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Patch saves the difference between two versions of an object, if the first is still current. Unlike an
// update, it cannot write back a trimmed copy or reformat a user's spec.
func Patch(ctx context.Context, writer client.Writer, old, changed client.Object) error {
	return patch(ctx, writer, old, changed, changed)
}

// PatchNode does the same, but leaves changed as it is. Only metadata comes back, since a whole Node is large.
func PatchNode(ctx context.Context, writer client.Writer, old, changed *corev1.Node) error {
	reply := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: old.Name}}
	reply.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Node"))
	return patch(ctx, writer, old, changed, reply)
}

func patch(ctx context.Context, writer client.Writer, old, changed, reply client.Object) error {
	merge := client.MergeFromWithOptions(withAnchor(old), client.MergeFromWithOptimisticLock{})
	difference, err := merge.Data(withAnchor(changed))
	if err != nil {
		return err
	}
	return writer.Patch(ctx, reply, client.RawPatch(types.MergePatchType, difference))
}

// withAnchor adds an annotation that stays. The cache drops other people's, and if the last of ours left an empty
// map, the patch would remove the whole of it.
func withAnchor(object client.Object) client.Object {
	anchored, _ := object.DeepCopyObject().(client.Object)
	annotations := map[string]string{"anchor": ""}
	maps.Copy(annotations, anchored.GetAnnotations())
	anchored.SetAnnotations(annotations)
	return anchored
}
