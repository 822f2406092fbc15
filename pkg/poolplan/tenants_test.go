package poolplan

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

func TestOneNamespaceHoldsUpNoOther(t *testing.T) {
	var many []string
	for n := range 2 * maxWrites {
		many = append(many, fmt.Sprint("voip/", n))
	}
	early := &v1alpha1.Failover{WhenDraining: true}
	g, plan := NewWithT(t), Make(poolCase{
		spec: servingClaims(), entries: []entry{testMember("p-1", claimedBy("web/old"))},
		given: both(withClaims(append(many, "web/new", "web/old")...), func(in *Input) {
			in.Claims.Items[len(many)+1].Spec.Failover = early
		}),
	}.input())
	g.Expect(plan.Writes).To(HaveLen(maxWrites))
	g.Expect(plan.Writes[0].New.Claim().String()).To(Equal("web/old"), "the edit of a member that is in use")
	g.Expect(plan.Writes[2].New.Claim().String()).To(Equal("web/new"), "the first claim of each namespace")
}

func TestAClaimWhoseMemberIsRefused(t *testing.T) {
	refused := func(in *Input) {
		in.Claims.Items[0].Spec.Failover = &v1alpha1.Failover{WhenDraining: true}
		in.Claims.Refused = sets.New(in.Claims.Items[0].UID)
	}
	runPool(t, []poolCase{
		{name: "leaves the free member to the next", spec: servingClaims(), entries: []entry{testMember("p-1")},
			given: both(withClaims("voip/bad", "web/good"), refused), writes: []string{"update p-1 free"},
			also: And(givesTo("web/good"), tells(v1alpha1.ReasonMemberRefused, pending))},
		{name: "keeps the member that it has, as it is", spec: servingClaims(),
			given:   both(withClaims("voip/bad"), refused),
			entries: []entry{testMember("p-1", claimedBy("voip/bad"))}},
	})
}

// BenchmarkMake reports the cost of a plan for each claim or node, which must not grow with their number.
func BenchmarkMake(b *testing.B) {
	for _, count := range []int{500, 5000} {
		var (
			claims          []string
			nodes, replaced []facts.Node
			kept, held      []entry
		)
		for n := range count {
			claim, member := fmt.Sprint("voip/", n), fmt.Sprint("p-", n+1)
			claims, kept = append(claims, claim), append(kept, testMember(member, keptForClaim(claim), onlyMarked))
			nodes = append(nodes, testNode(fmt.Sprint("new-", n)))
			replaced = append(replaced, testNode(fmt.Sprint("old-", n), draining, unreadyFor(time.Second)))
			held = append(held, testMember(member, boundTo(fmt.Sprint("old-", n))))
		}
		handover := poolSpec{MaxAddresses: new(int32(1)), Handover: v1alpha1.Handover{
			Policy: v1alpha1.HandoverWhenDraining, NotReadyAfter: after(time.Hour),
		}}
		for name, c := range map[string]poolCase{
			"new claims":       {spec: servingClaims(1e6), given: withClaims(claims...)},
			"returning claims": {spec: servingClaims(1e6), given: withClaims(claims...), entries: kept},
			"new nodes":        {nodes: nodes},
			"handovers":        {spec: handover, nodes: slices.Concat(replaced, nodes), entries: held},
		} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				in := c.input()
				for b.Loop() {
					Make(in)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/item")
			})
		}
	}
}
