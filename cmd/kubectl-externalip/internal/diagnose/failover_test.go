package diagnose

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/poolplan"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// withHolder returns a cluster in which pool edge exists, and an ExternalIP is on node n1, whose readiness last
// changed ten seconds ago.
func withHolder(name string, spec v1alpha1.ExternalIPSpec, ready corev1.ConditionStatus) *Snapshot {
	inPool := map[string]string{v1alpha1.LabelPool: "edge"}
	pools := []v1alpha1.ExternalIPPool{{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}}
	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", Labels: inPool}}
	node.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.NewTime(noon.Add(-10 * time.Second))},
	}
	ip := v1alpha1.ExternalIP{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: inPool}, Spec: spec,
		Status: v1alpha1.ExternalIPStatus{PublicIPAddress: "192.0.2.1", NodeName: "n1", InstanceID: "i-1"},
	}
	return &Snapshot{
		now: noon, pools: pools, demand: poolplan.NewDemand(pools),
		nodes: []corev1.Node{node}, ips: []v1alpha1.ExternalIP{ip},
	}
}

func TestWhySaysWhenAndWhereAnAddressFailsOver(t *testing.T) {
	var (
		named     = v1alpha1.ExternalIPSpec{NodeName: "n1"}
		floating  = v1alpha1.ExternalIPSpec{NodeSelector: &metav1.LabelSelector{}}
		following = v1alpha1.ExternalIPSpec{FollowPod: &v1alpha1.FollowPod{Namespace: "voice"}}
		observer  = v1alpha1.ExternalIPSpec{Existing: &v1alpha1.ExistingAddress{ObserveOnly: true}}
		due       = metav1.NewMicroTime(noon.Add(20 * time.Second))
		toN2      = &v1alpha1.PlannedMove{At: due, NodeName: "n2"}
		nowhere   = &v1alpha1.PlannedMove{At: due}
		oneMinute = &v1alpha1.Duration{Duration: metav1.Duration{Duration: time.Minute}}
	)
	const moves = "192.0.2.1 moves to node n2 at 2026-01-01T12:00:20Z (in 20s)"
	for name, test := range map[string]struct {
		spec           v1alpha1.ExternalIPSpec
		plan           *v1alpha1.PlannedMove
		handover       *v1alpha1.Handover
		ready          corev1.ConditionStatus
		detail, advice string
	}{
		"floating":           {spec: floating, plan: toN2, detail: "node n1 is not Ready", advice: moves},
		"no destination":     {spec: floating, plan: nowhere, detail: "(in 20s), but stays", advice: "add such a node"},
		"no plan is stored":  {spec: floating, detail: "has lasted for 30s", advice: "add such a node"},
		"the node recovered": {spec: floating, plan: toN2, ready: "True", detail: "floats", advice: "nothing"},
		"following":          {spec: following, plan: toN2, detail: "node n1 is not Ready", advice: moves},
		"an unready pod":     {spec: following, plan: toN2, ready: "True", detail: "its pod on node n1", advice: moves},
		"no other pod":       {spec: following, plan: nowhere, detail: "no other pod", advice: "start such a pod"},
		"named":              {spec: named, detail: "never moves by itself", advice: "change spec.nodeName"},
		"named and Ready":    {spec: named, ready: "True", detail: "belongs on node n1", advice: "nothing"},
		"observed":           {spec: observer, detail: "never moves an address", advice: "where it is managed"},
		"a member": {
			spec: named, handover: &v1alpha1.Handover{},
			detail: "stays until the Node is deleted", advice: "spec.handover.notReadyAfter",
		},
		"a member under WhenDraining": {
			spec: named, handover: &v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDraining},
			detail: "or is cordoned", advice: "delete the Node",
		},
		"a member under notReadyAfter": {
			spec: named, handover: &v1alpha1.Handover{NotReadyAfter: oneMinute},
			detail: "ends at 2026-01-01T12:00:50Z (in 50s)", advice: "delete the Node",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			snapshot := withHolder("sip", test.spec, test.ready)
			if test.handover != nil {
				snapshot.ips[0].Name, snapshot.pools[0].Spec.Handover = "edge-1", *test.handover
				snapshot.demand = poolplan.NewDemand(snapshot.pools)
			}
			snapshot.ips[0].Status.PlannedMove = test.plan
			for _, target := range []string{snapshot.ips[0].Name, "n1"} {
				why, err := snapshot.Why(target)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(why.Chain[len(why.Chain)-1].Detail).To(ContainSubstring(test.detail))
				g.Expect(why.Advice).To(ContainSubstring(test.advice))
			}
		})
	}
}
