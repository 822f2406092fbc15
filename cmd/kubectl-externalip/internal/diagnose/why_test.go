package diagnose

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/poolplan"
)

func failing(kind string, reason v1alpha1.Reason, message string) []metav1.Condition {
	return []metav1.Condition{{Type: kind, Status: metav1.ConditionFalse, Reason: string(reason), Message: message}}
}

// withWaitingNode returns a cluster in which node n1 waits for a pool with this status.
func withWaitingNode(status v1alpha1.ExternalIPPoolStatus, event corev1.Event) *Snapshot {
	pools := []v1alpha1.ExternalIPPool{{ObjectMeta: metav1.ObjectMeta{Name: "edge"}, Status: status}}
	node := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: "n1", UID: "u1",
			Labels:      map[string]string{v1alpha1.LabelPool: "edge"},
			Annotations: map[string]string{v1alpha1.AnnotationWaitingSince: "2026-01-01T00:00:00Z"},
		},
		Spec: corev1.NodeSpec{ProviderID: "aws:///eu-west-1a/i-1"},
	}
	return &Snapshot{
		pools: pools, demand: poolplan.NewDemand(pools), nodes: []corev1.Node{node},
		events: map[types.UID]corev1.Event{node.UID: event},
	}
}

func TestTheAdviceForAnExternalIPIsItsStoredRemedy(t *testing.T) {
	const message = "the cloud said a; b; grant it"
	for name, test := range map[string]struct {
		reason                 v1alpha1.Reason
		remedy, detail, advice string
	}{
		"stored":              {v1alpha1.ReasonPermissionDenied, "grant it", "the cloud said a; b", "grant it"},
		"not stored":          {v1alpha1.ReasonPermissionDenied, "", message, message},
		"another condition's": {v1alpha1.ReasonPermissionDenied, "wait", message, message},
		"routine":             {v1alpha1.ReasonAllocating, "", message, "wait, since this passes by itself"},
		"a pending DNS name":  {v1alpha1.ReasonDNSPending, "", message, message},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			ip := v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: "sip"}}
			ip.Status.Conditions = failing(v1alpha1.ConditionReserved, test.reason, message)
			ip.Status.Remedy = test.remedy
			why, err := (&Snapshot{ips: []v1alpha1.ExternalIP{ip}}).Why("sip")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(why.Advice).To(Equal(test.advice))
			g.Expect(why.Chain).To(ContainElement(HaveField("Detail", string(test.reason)+": "+test.detail)))
		})
	}
}

func TestOnlyTheOperatorCallsANodeUnsupported(t *testing.T) {
	for _, said := range []v1alpha1.Reason{"", v1alpha1.ReasonNodeUnsupported} {
		snapshot := withWaitingNode(v1alpha1.ExternalIPPoolStatus{}, corev1.Event{Reason: string(said)})
		snapshot.nodes[0].Annotations = nil
		NewWithT(t).Expect(snapshot.Why("n1")).To(HaveField("Reason", said))
	}
}

func TestAWaitingNodeGetsTheAdviceThatIsAboutIt(t *testing.T) {
	waiting := func(names ...string) (nodes []v1alpha1.WaitingNode) {
		for _, name := range names {
			nodes = append(nodes, v1alpha1.WaitingNode{
				Name: name, Reason: v1alpha1.ReasonPoolAtMaximum, Message: "cause; mend " + name,
				Remedy: "mend " + name,
			})
		}
		return nodes
	}
	for name, test := range map[string]struct {
		listed []v1alpha1.WaitingNode
		advice string
	}{
		"it is listed":  {waiting("n0", "n1", "n2"), "mend n1"},
		"it is not yet": {waiting("n0"), "wait, since this passes by itself"},
		"the list is full": {
			slices.Repeat(waiting("n0"), v1alpha1.MaxWaitingListed), "begin with kubectl externalip why n0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			status := v1alpha1.ExternalIPPoolStatus{
				Waiting: test.listed, Remedy: "mend n0",
				Conditions: failing(v1alpha1.ConditionReady, v1alpha1.ReasonPoolAtMaximum,
					"node n0 waits: cause; mend n0"),
			}
			outdated := corev1.Event{Reason: string(v1alpha1.ReasonPoolNotFound), Message: "cause; create it"}
			NewWithT(t).Expect(withWaitingNode(status, outdated).Why("n1")).To(HaveField("Advice", test.advice))
		})
	}
}
