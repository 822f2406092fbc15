package placement

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

func vacantSurroundings() Surroundings {
	return Surroundings{
		Now: now, Occupant: func(facts.Node) string { return "" }, Refused: func(facts.Node) bool { return false },
	}
}

func TestHowMuchASeekerNeedsANode(t *testing.T) {
	edge := labelled("role", "edge")
	for name, c := range map[string]struct {
		isOn   string
		node   facts.Node
		need   Seeker
		vacant bool
	}{
		"it has never had one":  {"", testNode("b", edge), SeeksWithoutLoss, true},
		"it is on another":      {"a", testNode("b", edge), SeeksFailover, true},
		"it is on that one":     {"b", testNode("b", edge), NoSeeker, false},
		"the node is draining":  {"a", testNode("b", edge, draining), NoSeeker, false},
		"the node is not Ready": {"a", testNode("b", edge, unreadyFor(time.Minute)), NoSeeker, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := NewWithT(t), vacantSurroundings()
			ip := &v1alpha1.ExternalIP{Spec: v1alpha1.ExternalIPSpec{NodeSelector: selectingRole("edge")}}
			ip.Status.NodeName, s.Holder.Name, s.Nodes = c.isOn, c.isOn, []facts.Node{c.node}
			g.Expect(AsSeeker(ip, "", c.node)).To(Equal(c.need))
			g.Expect(AsSeeker(ip, "", testNode("unselected"))).To(Equal(NoSeeker))
			g.Expect(HasVacantNode(ip, s)).To(Equal(c.vacant))
			g.Expect(MayServeNothing(ip, s)).To(BeFalse())
		})
	}
}

func TestWhenAnAddressWithoutAPodGivesWay(t *testing.T) {
	for name, c := range map[string]struct {
		seeker  Seeker
		idleFor time.Duration
		node    string
	}{
		"not while nobody needs its node":          {NoSeeker, time.Hour, "a"},
		"at once to a failover":                    {SeeksFailover, 0, ""},
		"not to a new address, while pods restart": {SeeksWithoutLoss, time.Second, "a"},
		"but after failoverAfter":                  {SeeksWithoutLoss, time.Hour, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g, ip, s := NewWithT(t), claimedMember(), vacantSurroundings()
			s.Holder, s.Seeker = testNode("a", labelled("role", "edge")), c.seeker
			ip.Status.Binding = &v1alpha1.Binding{
				NodeName: "a", InstanceID: "i-a", Phase: v1alpha1.BindingBound,
				Since: &metav1.MicroTime{Time: ago(time.Hour)},
			}
			ip.Status.Conditions = []metav1.Condition{{
				Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse,
				LastTransitionTime: metav1.NewTime(ago(c.idleFor)),
			}}
			g.Expect(MayServeNothing(ip, s)).To(BeTrue())
			g.Expect(Choose(ip, s).Node.Name).To(Equal(c.node))
		})
	}
}
