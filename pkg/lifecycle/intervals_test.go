package lifecycle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

// These tests hold the real intervals to the contract. The suites under test/ run with short ones.

func TestAnUnknownOutcomeIsLookedForDuring30SecondsAfterTheCall(t *testing.T) {
	g, in := NewWithT(t), given()
	first := Next(in)
	timedOut := start.Add(provider.CallTimeout)
	saved := Intend(first, "blue", start)
	in.Object = Record(saved, first, provider.Address{}, refusal(provider.OutcomeUnknown), timedOut)

	in.Now, in.Listing.At = timedOut.Add(time.Hour), timedOut.Add(30*time.Second)
	g.Expect(Next(in)).To(And(HaveField("Action", Wait), HaveField("WantsListing", true)))
	in.Listing.At = in.Listing.At.Add(time.Millisecond)
	g.Expect(Next(in)).To(And(HaveField("Action", Allocate), HaveField("Attempt", first.Attempt)))
}

func TestLostTakes60SecondsOfAbsenceByID(t *testing.T) {
	g, in := NewWithT(t), given(owned)
	in.Address = inventory.Observation{Address: provider.Address{ID: "a-1"}}
	g.Expect(Next(in).Action).To(Equal(Read))
	in.Address.AbsentAt = start
	in.Object = Next(in).Object

	in.Now, in.Address.AbsentAt = start.Add(time.Hour), start.Add(time.Minute)
	g.Expect(Next(in).Object.Status.State).To(Equal(v1alpha1.StatePending))
	in.Address.AbsentAt = in.Address.AbsentAt.Add(time.Millisecond)
	g.Expect(Next(in).Object.Status.State).To(Equal(v1alpha1.StateLost))
}

var tagRetain = And(HaveField("Action", Tag), HaveField("Tags.Set", HaveKeyWithValue(v1alpha1.TagReclaim, "Retain")))

func TestAPoolsSwitchToRetainStopsAReleaseAtOnce(t *testing.T) {
	g, in := NewWithT(t), given(owned)
	in.Object.DeletionTimestamp, in.Object.Spec.ReclaimPolicy = &metav1.Time{Time: start}, v1alpha1.ReclaimDelete
	g.Expect(Next(in).Action).To(Equal(Release))
	in.Pool.Template.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
	g.Expect(Next(in)).To(tagRetain)
}

func TestTheLossOfTheReclaimTagNeverCausesARelease(t *testing.T) {
	for origin, last := range map[v1alpha1.Origin]v1alpha1.ReclaimPolicy{
		v1alpha1.OriginAllocated: v1alpha1.ReclaimRetain, v1alpha1.OriginAdopted: v1alpha1.ReclaimDelete,
	} {
		in := given(owned)
		in.Object.DeletionTimestamp, in.Object.Status.ReclaimPolicy = &metav1.Time{Time: start}, last
		in.Address.Tags = ownership.Owner{Cluster: "blue", Name: "sip", Origin: origin}.Change(nil).Set
		NewWithT(t).Expect(Next(in)).To(tagRetain)
	}
}

func TestARefusalIsForgotten(t *testing.T) {
	g, backoffs, intervals := NewWithT(t), Backoffs{}, timing.Default()
	step := Step{Action: Associate, Target: placement.Choice{Node: facts.Node{Instance: "i-1"}}}
	backoffs.Fail(step, &provider.Error{Kind: provider.InstanceNotFound}, start, intervals)
	g.Expect(backoffs.Refused("i-1", start.Add(time.Second), intervals)).To(BeTrue())
	g.Expect(backoffs.Refused("i-1", start.Add(time.Minute), intervals)).To(BeFalse())
}
