package lifecycle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

func wrongAccount(in *Input) {
	in.Listing.Err = &inventory.MismatchError{Identity: provider.Identity{Account: "42", Region: "far-1"}}
}

func TestNothingIsConcludedFromWhatCannotBeSeen(t *testing.T) {
	unreadable := func(in *Input) { in.Listing.Err = refusal(provider.Denied) }
	stillListed := func(in *Input) { in.Address.Listed, in.Object.Status.MissingSince = true, nil }
	noIP := func(in *Input) { in.Address.IP = "" }
	check(t, []row{
		{"no allocation in the wrong account", wrongAccount, Wait, "Pending", "CloudMismatch"},
		{"no loss", all(owned, absentSince(time.Hour), wrongAccount), Wait, "Pending", "CloudMismatch"},
		{"no move", all(dueToMove, wrongAccount), Wait, "Pending", "CloudMismatch"},
		{"no release", all(owned, deleted, wrongAccount), Wait, "Pending", "CloudMismatch"},
		{"no allocation while listings fail", unreadable, Wait, "Pending", "PermissionDenied"},
		{"nor an end to an unanswered one", all(attempt(time.Second, ""), unreadable),
			Wait, "Pending", "PermissionDenied"},
		{"missed by id, and not yet by a listing", all(owned, absentSince(0), stillListed), Wait, "", ""},
		{"shown with no IP", all(owned, wants(nodeA), noIP), Wait, "Pending", "AddressUnusable"},
		{"while it is being made", all(owned, noIP, busy), Read, "Pending", "Allocating"},
		{"to an observer", all(existing(addressID), observeOnly, inCloud, noIP), Wait, "Pending", "AddressUnusable"},
	})
}

func TestTheWrongAccountIsNamedAndTheNodeStaysPublished(t *testing.T) {
	g, in := NewWithT(t), given(owned, boundTo(nodeA), wants(nodeA))
	in.Object = Next(in).Object
	all(wrongAccount, func(in *Input) { in.Address = inventory.Observation{} })(&in)
	step := Next(in)
	g.Expect(readyProblem(step).Message).To(ContainSubstring("account 42 in region far-1"))
	g.Expect(step.Object.Status).To(And(HaveField("NodeName", "a"), HaveField("State", v1alpha1.StateAssociated)))
}

func TestAnEditNeverChangesWhoseAnAddressIs(t *testing.T) {
	onceObserved := all(inCloud, published, noFinalizer, func(in *Input) { in.Object.Status.Origin = "" })
	check(t, []row{
		{"observing another address", all(owned, existing("a-2"), observeOnly), Wait, "Reserved", "InvalidSpec"},
		{"with its record dropped", all(published, existing("a-2"), observeOnly), Save, "", ""},
		{"observing its own", all(owned, existing(addressIP), observeOnly), Wait, "Reserved", "Reserved"},
		{"no longer observing", onceObserved, Wait, "", "InvalidSpec"},
		{"adopted, and stripped of our tags", all(adopted, untagged), Adopt, "Reserved", "Adopting"},
	})
}

func TestALostObjectThatIsReplacedStaysLost(t *testing.T) {
	g, in := NewWithT(t), given(lost, annotated(""), noFinalizer)
	in.Object = Next(in).Object
	g.Expect(recordedID(in.Object)).To(Equal(addressID))
	g.Expect(Next(in)).To(And(HaveField("Action", Wait), HaveField("Object.Status.State", v1alpha1.StateLost)))
}

func TestAdoptingAgainKeepsThePolicy(t *testing.T) {
	in := given(adopted)
	in.Address.Tags, in.Object.Spec.ReclaimPolicy = map[string]string{}, v1alpha1.ReclaimDelete
	NewWithT(t).Expect(Next(in).Tags.Set).To(And(
		HaveKeyWithValue(v1alpha1.TagCluster, "blue"), HaveKeyWithValue(v1alpha1.TagReclaim, "Delete")))
}

func TestAnAddressThatAnotherMayNeedIsNotReleased(t *testing.T) {
	var (
		free, bound = all(owned, deleted), all(owned, deleted, boundTo(nodeA))
		renamed     = func(in *Input) { in.NextOwner.Name = "ExternalIP new" }
		sameNode    = func(in *Input) { in.NextOwner.KeepsNode = true }
		idShared    = func(in *Input) { in.BoundByOtherCluster = []string{"198.18.0.9"} }
		keep        = all(retained, tagged(v1alpha1.TagReclaim, "Retain"))
		wantedBack  = func(in *Input) { in.Object.Annotations[v1alpha1.AnnotationWantedBack] = "true" }
		locked      = failed(Release, facts.Node{}, provider.Rejected)
	)
	check(t, []row{
		{"another object names it", all(free, renamed), RemoveFinalizer, "Reserved", "Deleting"},
		{"for the same node", all(bound, renamed, sameNode), RemoveFinalizer, "Associated", "Deleting"},
		{"for another node", all(bound, renamed), Disassociate, "Disassociating", "Disassociating"},
		{"and it was bound by hand", all(free, on(nodeA), renamed), RemoveFinalizer, "Associated", "Deleting"},
		{"another cluster has our id", all(free, idShared), Wait, "Reserved", "ClusterIDShared"},
		{"and the policy is Retain", all(free, idShared, keep), RemoveFinalizer, "Reserved", "Deleting"},
		{"its pool wants it back", all(free, wantedBack, locked), RemoveFinalizer, "Reserved", "Deleting"},
		{"but no release has been refused", all(free, wantedBack), Release, "Releasing", "Releasing"},
	})
}

func TestASharedClusterIDNamesFiveAddressesAtMost(t *testing.T) {
	g := NewWithT(t)
	g.Expect(ClusterIDShared("blue", []string{"a", "b"}).Message).To(ContainSubstring("never bound a, b, which"))
	g.Expect(ClusterIDShared("blue", []string{"a", "b", "c", "d", "e", "f", "g"}).Message).
		To(ContainSubstring("a, b, c, d, e and 2 more"))
}
