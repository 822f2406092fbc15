package diagnose

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/poolplan"
)

func TestANodeThatItsPoolRefuses(t *testing.T) {
	g := NewWithT(t)
	snapshot := withWaitingNode(v1alpha1.ExternalIPPoolStatus{}, corev1.Event{})
	snapshot.pools[0].Spec = v1alpha1.ExternalIPPoolSpec{
		SelectorOnly: new(true), NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"role": "edge"}},
	}
	snapshot.demand = poolplan.NewDemand(snapshot.pools)
	g.Expect(snapshot.Why("n1")).To(HaveField("Reason", v1alpha1.ReasonNodeNotSelected))

	snapshot.ips = []v1alpha1.ExternalIP{{
		ObjectMeta: metav1.ObjectMeta{Name: "edge-1", Labels: map[string]string{v1alpha1.LabelPool: "edge"}},
		Status:     v1alpha1.ExternalIPStatus{NodeName: "n1"},
	}}
	g.Expect(snapshot.Why("n1")).To(And(HaveField("Advice", "nothing"),
		HaveField("Chain", ContainElement(HaveField("Detail", ContainSubstring("keeps the address"))))))
}

func TestABlockedDeletionIsExplained(t *testing.T) {
	ip := v1alpha1.ExternalIP{
		ObjectMeta: metav1.ObjectMeta{
			Name: "sip", DeletionTimestamp: new(metav1.Now()), Finalizers: []string{v1alpha1.Finalizer},
		},
		Spec: v1alpha1.ExternalIPSpec{DeletionProtection: true},
	}
	NewWithT(t).Expect((&Snapshot{ips: []v1alpha1.ExternalIP{ip}}).Why("sip")).To(And(
		HaveField("Reason", v1alpha1.ReasonDeletionProtected), HaveField("Advice", ContainSubstring("Retain"))))
}

func TestTheStatusShowsABlockedDeletionUnlessSomethingIsBroken(t *testing.T) {
	conditions := func(ready metav1.ConditionStatus, reason v1alpha1.Reason) []metav1.Condition {
		return []metav1.Condition{
			{Type: v1alpha1.ConditionReady, Status: ready, Reason: string(reason)},
			{Type: v1alpha1.ConditionDeletionBlocked, Reason: string(v1alpha1.ReasonDeletionProtected)},
		}
	}
	g := NewWithT(t)
	g.Expect(headline(conditions(metav1.ConditionTrue, v1alpha1.ReasonAssociated))).
		To(Equal(v1alpha1.ReasonDeletionProtected))
	g.Expect(headline(conditions(metav1.ConditionFalse, v1alpha1.ReasonLost))).To(Equal(v1alpha1.ReasonLost))
}
