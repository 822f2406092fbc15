package poolplan

import (
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

// wanting gives the claims these IPs, in order. An empty one leaves its claim as it is.
func wanting(ips ...string) func(*Input) {
	return func(in *Input) {
		for i, ip := range ips {
			in.Claims.Items[i].Spec.Address = ip
		}
	}
}

func TestAClaimThatNamesItsIP(t *testing.T) {
	const unavailable = v1alpha1.ReasonAddressUnavailable
	wantsSecond := both(withClaims("voip/sip"), wanting("ip-p-2"))
	onlyOne := servingClaims(1)
	onlyOne.Existing, onlyOne.MaxAddresses = edgeTags(), new(int32(1))
	renamed := func(claims ...string) func(*Input) { return both(withClaims(claims...), wanting("ip-p-1")) }
	second := []string{"update p-2 free"}
	runPool(t, []poolCase{
		{name: "gets a free member", spec: servingClaims(), given: wantsSecond,
			entries: []entry{testMember("p-1"), testMember("p-2")}, writes: second, also: givesTo("voip/sip")},
		{name: "gets a marked address", spec: servingClaims(), given: wantsSecond,
			entries: []entry{testMember("p-1"), markedAddress("p-2", "")},
			writes:  []string{"create p-2 free with id-p-2"}},
		{name: "gets one that is selected, though the pool has room for only one", spec: onlyOne,
			given: both(withClaims("voip/sip"), wanting("ip-y")), entries: []entry{edgeAddress("x"), edgeAddress("y")},
			writes: []string{"create p-1 free with y"}, also: givesTo("voip/sip")},
		{name: "gets no other", spec: servingClaims(), given: wantsSecond, entries: []entry{testMember("p-1")},
			also: tells(unavailable)},
		{name: "not even the one that its name had", spec: servingClaims(), given: wantsSecond,
			entries: []entry{testMember("p-1", keptForClaim("voip/sip"))}, also: tells(unavailable)},
		{name: "nor one that its member has got in place of a lost one", spec: servingClaims(), given: wantsSecond,
			entries: []entry{testMember("p-1", claimedBy("voip/sip"))}, writes: []string{"update p-1 free"},
			also: And(tells(unavailable), writesField("Spec.ClaimRef", BeNil()))},
		{name: "does not get a node's", spec: servingClaims(), given: wantsSecond,
			nodes: []facts.Node{testNode("a")}, entries: []entry{testMember("p-2", boundTo("a"))},
			also: tells(unavailable)},
		{name: "does not get, or learn of, what another namespace has", spec: servingClaims(),
			given:   both(withClaims("voip/sip", "web/shop"), wanting("ip-p-2")),
			entries: []entry{testMember("p-2", claimedBy("web/shop"))},
			also:    And(tells(unavailable, ""), Not(saying("Claims", "web")), Not(saying("Claims", "shop")))},
		{name: "or had", spec: servingClaims(), given: wantsSecond,
			entries: []entry{testMember("p-2", keptForClaim("web/shop"))},
			also:    And(tells(unavailable), Not(saying("Claims", "web")))},
		{name: "keeps to the pool's rules", spec: servingClaims(), entries: []entry{testMember("p-2")},
			given: both(withClaims("other/sip"), wanting("ip-p-2")), also: tells(v1alpha1.ReasonNamespaceNotAllowed)},
		{name: "is not passed over for an older claim or a node", spec: servingClaims(),
			nodes: []facts.Node{testNode("a")},
			given: both(withClaims("voip/a", "voip/b"), wanting("", "ip-p-1")), entries: []entry{testMember("p-1")},
			writes:  []string{"create p-2 on a", "create p-3 free", "update p-1 free"},
			waiting: reasons{"a": pending}},
		{name: "keeps nobody from it if it is not allowed", spec: servingClaims(), entries: []entry{testMember("p-1")},
			given:  both(withClaims("other/a", "voip/b"), wanting("ip-p-1")),
			writes: []string{"update p-1 free"}, also: givesTo("voip/b")},

		{name: "waits for the claim that it replaces", spec: onlyOne, given: renamed("voip/new", "voip/old"),
			entries: []entry{testMember("p-1", adopted, claimedBy("voip/old"))},
			also:    And(tells(unavailable, ""), saying("Claims", "claim old"))},
		{name: "has the IP when that goes", spec: onlyOne, given: renamed("voip/new"),
			entries: []entry{testMember("p-1", adopted, claimedBy("voip/old"), followedTo("a"))},
			writes:  []string{"update p-1 free"}, also: givesTo("voip/new")},
		{name: "or if that went first", spec: onlyOne, given: renamed("voip/new"),
			entries: []entry{testMember("p-1", adopted, keptForClaim("voip/old"))},
			writes:  []string{"update p-1 free"}, also: givesTo("voip/new")},
		{name: "even if it is marked by then", spec: servingClaims(1), given: renamed("voip/new"),
			entries: []entry{testMember("p-1", keptForClaim("voip/old"), onlyMarked)},
			writes:  []string{"create p-1 free with id-p-1"}, also: givesTo("voip/new")},
	})
}
