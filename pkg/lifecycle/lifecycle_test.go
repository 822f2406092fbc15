package lifecycle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

// These tests hold the real intervals to the contract. The suites under test/ run with short ones.

var start = time.Unix(1e9, 0)

func newInput() Input {
	return Input{
		Settings: Settings{ClusterID: "blue", Timing: timing.Default()}, Now: start, Holds: Holds{}, Nonce: "series",
		Listing: inventory.Listing{At: start},
		Object:  &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: "sip", Finalizers: []string{v1alpha1.Finalizer}}},
	}
}

func withAddress(in Input) Input {
	in.Object.Annotations = map[string]string{v1alpha1.AnnotationAddressID: "a-1"}
	owner := ownership.Owner{Cluster: "blue", Name: "sip", Origin: v1alpha1.OriginAllocated, Reclaim: v1alpha1.ReclaimDelete}
	in.Address = inventory.Observation{Address: provider.Address{ID: "a-1", IP: "198.18.0.1", Tags: owner.Change(nil).Set}, Exists: true, ReadAt: start}
	return in
}

func TestAnUnknownOutcomeIsLookedForDuring30SecondsAfterTheCall(t *testing.T) {
	g, in := NewWithT(t), newInput()
	first := Next(in)
	timedOut := start.Add(provider.CallTimeout)
	in.Object = Record(Intend(first, "blue", start), Allocate, provider.Address{}, &provider.Error{Kind: provider.OutcomeUnknown}, timedOut)

	in.Now, in.Listing.At = timedOut.Add(time.Hour), timedOut.Add(30*time.Second)
	g.Expect(Next(in)).To(And(HaveField("Action", Wait), HaveField("WantsListing", true)))
	in.Listing.At = in.Listing.At.Add(time.Millisecond)
	g.Expect(Next(in)).To(And(HaveField("Action", Allocate), HaveField("Attempt", first.Attempt)))
}

func TestLostTakes60SecondsOfAbsenceByID(t *testing.T) {
	g, in := NewWithT(t), withAddress(newInput())
	in.Address = inventory.Observation{Address: provider.Address{ID: "a-1"}}
	g.Expect(Next(in).Action).To(Equal(Read))
	in.Address.AbsentAt = start
	in.Object = Next(in).Object

	in.Now, in.Address.AbsentAt = start.Add(time.Hour), start.Add(time.Minute)
	g.Expect(Next(in).Object.Status.State).To(Equal(v1alpha1.StatePending))
	in.Address.AbsentAt = in.Address.AbsentAt.Add(time.Millisecond)
	g.Expect(Next(in).Object.Status.State).To(Equal(v1alpha1.StateLost))
}

func TestAPoolsSwitchToRetainStopsAReleaseAtOnce(t *testing.T) {
	g, in := NewWithT(t), withAddress(newInput())
	in.Object.DeletionTimestamp, in.Object.Spec.ReclaimPolicy = &metav1.Time{Time: start}, v1alpha1.ReclaimDelete
	g.Expect(Next(in).Action).To(Equal(Release))
	in.Pool.Template.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
	g.Expect(Next(in)).To(And(HaveField("Action", Tag), HaveField("Tags.Set", HaveKeyWithValue(v1alpha1.TagReclaim, "Retain"))))
}

func TestTheLossOfTheReclaimTagNeverCausesARelease(t *testing.T) {
	for origin, last := range map[v1alpha1.Origin]v1alpha1.ReclaimPolicy{
		v1alpha1.OriginAllocated: v1alpha1.ReclaimRetain, v1alpha1.OriginAdopted: v1alpha1.ReclaimDelete,
	} {
		in := withAddress(newInput())
		in.Object.DeletionTimestamp, in.Object.Status.ReclaimPolicy = &metav1.Time{Time: start}, last
		in.Address.Tags = ownership.Owner{Cluster: "blue", Name: "sip", Origin: origin}.Change(nil).Set
		NewWithT(t).Expect(Next(in)).To(And(HaveField("Action", Tag), HaveField("Tags.Set", HaveKeyWithValue(v1alpha1.TagReclaim, "Retain"))))
	}
}

func TestARefusalIsForgotten(t *testing.T) {
	g, holds, intervals := NewWithT(t), Holds{}, timing.Default()
	step := Step{Action: Associate, Target: placement.Choice{Node: placement.Node{Instance: "i-1"}}}
	holds.Fail(step, &provider.Error{Kind: provider.InstanceNotFound}, start, intervals)
	g.Expect(holds.Refused("i-1", start.Add(time.Second), intervals)).To(BeTrue())
	g.Expect(holds.Refused("i-1", start.Add(time.Minute), intervals)).To(BeFalse())
}
