package placement

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

func TestAPausedMemberThatNoLongerMatchesIsRetainedWhenItsPoolGoes(t *testing.T) {
	pool := &v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: "p", DeletionTimestamp: new(metav1.Now())}}
	pool.Spec.Template.Spec.ReclaimPolicy = v1alpha1.ReclaimDelete
	member := v1alpha1.ExternalIP{
		ObjectMeta: metav1.ObjectMeta{Name: "p-1", Labels: map[string]string{v1alpha1.LabelPool: "p"}},
		Spec:       v1alpha1.ExternalIPSpec{Paused: true, Existing: &v1alpha1.ExistingAddress{Address: "a-1"}, AddressSpec: pool.Spec.Template.Spec},
	}
	adopted := provider.Address{ID: "a-1", Tags: map[string]string{v1alpha1.TagCluster: "blue", v1alpha1.TagOrigin: "adopted"}}
	plan := PlanPool(PoolInput{ClusterID: "blue", Pool: pool, IPs: []v1alpha1.ExternalIP{member}, Addresses: []provider.Address{adopted}})
	NewWithT(t).Expect(plan.Writes).To(ConsistOf(HaveField("New.Spec.ReclaimPolicy", v1alpha1.ReclaimRetain)))
}
