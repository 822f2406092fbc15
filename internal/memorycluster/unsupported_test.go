package memorycluster

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestWhatIsNotImplementedIsAnErrorAndChangesNothing(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "a"}}
	c, err := New(clock.RealClock{}, func(*corev1.Node) (string, error) { return "", nil }, node, settings)
	g.Expect(err).NotTo(HaveOccurred())
	before := c.Version()
	_, namespacedErr := c.IsObjectNamespaced(node)
	for name, err := range map[string]error{
		"apply":                c.Apply(ctx, applycorev1.Node("a")),
		"delete all":           c.DeleteAllOf(ctx, node),
		"a JSON patch":         c.Patch(ctx, node, client.RawPatch(types.JSONPatchType, []byte("[]"))),
		"a patch of a status":  c.Status().Patch(ctx, node, client.MergeFrom(node)),
		"a kind has no status": c.Status().Update(ctx, settings),
		"an eviction":          c.SubResource("eviction").Create(ctx, node, node),
		"no index":             c.List(ctx, &corev1.NodeList{}, client.MatchingFields{"spec.podCIDR": "x"}),
		"an unstructured list": c.List(ctx, &unstructured.UnstructuredList{}),
		"the scope of a kind":  namespacedErr,
	} {
		g.Expect(err).To(MatchError(errors.ErrUnsupported), name)
	}
	g.Expect(c.Version()).To(Equal(before))
	g.Expect(c.GroupVersionKindFor(node)).To(HaveField("Kind", "Node"))
}
