package diagnose

import (
	"strings"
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

func TestAWaitingNodeGetsTheAdviceThatIsAboutIt(t *testing.T) {
	const fromPool, fromEvent = "the pool's remedy", "the Event's remedy"
	for name, test := range map[string]struct {
		pool, event v1alpha1.Reason
		advice      string
	}{
		"no Event":                     {v1alpha1.ReasonPoolAtMaximum, "", fromPool},
		"both agree":                   {v1alpha1.ReasonPoolAtMaximum, v1alpha1.ReasonPoolAtMaximum, fromEvent},
		"an old Event":                 {v1alpha1.ReasonPoolAtMaximum, v1alpha1.ReasonPoolNotFound, fromPool},
		"an exhausted pool says more":  {v1alpha1.ReasonPoolExhausted, v1alpha1.ReasonPoolExhausted, fromPool},
		"the pool is about other node": {v1alpha1.ReasonPermissionDenied, v1alpha1.ReasonPoolAtMaximum, fromEvent},
	} {
		t.Run(name, func(t *testing.T) {
			status := v1alpha1.ExternalIPPoolStatus{
				WaitingNodes: 2, Remedy: fromPool,
				Conditions: failing(v1alpha1.ConditionReady, test.pool, "node n0 waits: cause; "+fromPool),
			}
			event := corev1.Event{Reason: string(test.event), Message: "cause; " + fromEvent}
			event.Annotations = map[string]string{v1alpha1.AnnotationRemedy: fromEvent}
			NewWithT(t).Expect(withWaitingNode(status, event).Why("n1")).To(HaveField("Advice", test.advice))
		})
	}
}

func TestNothingElseIsSaidWhileTheOperatorIsDown(t *testing.T) {
	g := NewWithT(t)
	snapshot := withWaitingNode(v1alpha1.ExternalIPPoolStatus{}, corev1.Event{})
	snapshot.nodes[0].Annotations = nil
	snapshot.leaderless = true

	g.Expect(snapshot.Why("n1")).To(Equal(&Explanation{
		Chain: []Link{{Subject: "operator", Detail: operatorDown.Cause()}}, Advice: checkOperator,
	}))
	status := snapshot.Status()
	g.Expect(status.WaitingNodes).To(ConsistOf(WaitingNode{Name: "n1", Pool: "edge", Advice: checkOperator}))
	var text strings.Builder
	g.Expect(status.Print(&text)).To(Succeed())
	g.Expect(text.String()).To(And(HavePrefix("The operator is down"), Not(ContainSubstring("n1"))))
}

func TestOnlyTheOperatorCallsANodeUnsupported(t *testing.T) {
	for _, said := range []v1alpha1.Reason{"", v1alpha1.ReasonNodeUnsupported} {
		snapshot := withWaitingNode(v1alpha1.ExternalIPPoolStatus{}, corev1.Event{Reason: string(said)})
		snapshot.nodes[0].Annotations = nil
		NewWithT(t).Expect(snapshot.Why("n1")).To(HaveField("Reason", said))
	}
}
