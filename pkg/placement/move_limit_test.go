package placement

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

func TestAnAddressThatKeepsFollowingPodsPauses(t *testing.T) {
	const pod = v1alpha1.CausePodUnavailable
	a, b := testNode("a", labelled("role", "edge")), testNode("b", labelled("role", "edge"))
	for name, c := range map[string]struct {
		moves      int
		cause      v1alpha1.Cause
		age, pause time.Duration
		holder     facts.Node
	}{
		"three are free":         {moves: 2, cause: pod, holder: a},
		"the fourth waits":       {moves: 3, cause: pod, holder: a, pause: 5 * time.Second},
		"the next twice as long": {moves: 4, cause: pod, holder: a, pause: 10 * time.Second},
		"up to a minute":         {moves: 9, cause: pod, holder: a, pause: time.Minute},
		"old ones do not count":  {moves: 9, cause: pod, holder: a, age: 11 * time.Minute},
		"nor do failures":        {moves: 9, cause: v1alpha1.CauseNodeNotReady, holder: a},
		"a failed node is left":  {moves: 9, cause: pod, holder: testNode("a", unreadyFor(time.Hour))},
	} {
		following, floating := claimedMember(), claimedMember()
		floating.Spec.FollowPod, floating.Spec.NodeSelector = nil, selectingRole("edge")
		floating.Spec.ClaimRef.EndpointNodes = &v1alpha1.EndpointNodes{Ready: []string{"b"}}
		for _, ip := range []*v1alpha1.ExternalIP{following, floating} {
			ip.Status.Binding = &v1alpha1.Binding{NodeName: "a", InstanceID: "i-a", Since: &metav1.MicroTime{Time: now}}
			for range c.moves {
				ip.Status.History = append(ip.Status.History,
					v1alpha1.HistoryEntry{EndCause: c.cause, Until: &metav1.MicroTime{Time: ago(c.age)}})
			}
			g, s := NewWithT(t), Surroundings{
				Now: now, Holder: c.holder, ProbeGrace: 15 * time.Second,
				Refused: func(facts.Node) bool { return false }, Occupant: func(facts.Node) string { return "" },
			}
			if ip == following {
				s.Pods = []facts.Pod{{UID: "b", Node: b, Ready: true}}
			} else {
				s.Nodes = []facts.Node{c.holder, b}
			}
			if c.pause > 0 {
				stay := Choose(ip, s)
				g.Expect(stay.Node.Name).To(Equal("a"), name)
				g.Expect(stay.Problem.Reason).To(Equal(v1alpha1.ReasonMovesLimited), name)
				g.Expect(stay.Recheck).To(Equal(now.Add(c.pause)), name)
			}
			s.Now = now.Add(c.pause)
			g.Expect(Choose(ip, s).Node.Name).To(Equal("b"), name)
		}
	}
}
