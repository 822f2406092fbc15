package kube

import (
	"context"
	"maps"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Patch saves the difference between two versions of an object, if the first is still current. Unlike an
// update, it cannot write back a trimmed copy or reformat a user's spec.
func Patch(ctx context.Context, writer client.Writer, old, changed client.Object) error {
	// The cache drops other people's annotations. If the last of ours left an empty map, the patch would remove
	// the whole of it, so both sides get one that stays.
	old = withAnchor(old)
	return writer.Patch(ctx, changed, anchoredPatch{client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{})})
}

type anchoredPatch struct{ client.Patch }

func (p anchoredPatch) Data(changed client.Object) ([]byte, error) {
	return p.Patch.Data(withAnchor(changed))
}

func withAnchor(object client.Object) client.Object {
	anchored, _ := object.DeepCopyObject().(client.Object)
	annotations := map[string]string{"anchor": ""}
	maps.Copy(annotations, anchored.GetAnnotations())
	anchored.SetAnnotations(annotations)
	return anchored
}
