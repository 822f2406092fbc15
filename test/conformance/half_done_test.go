package conformance

import (
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
)

func TestAChangeOfTagsThatFailsHalfWayHasAnUnknownOutcome(t *testing.T) {
	sim.Isolate()
	for _, name := range []sim.Name{sim.AWS, sim.Tencent} {
		g := NewWithT(t)
		cloud, err := sim.New(name, cloudmodel.Settings{})
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(cloud.Close)
		tested, err := cloud.Provider(t.Context(), "test")
		g.Expect(err).NotTo(HaveOccurred())
		cloud.Intercept(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
			if call.Action == "CreateTags" || call.Action == "TagResources" {
				fault.Err = cloudmodel.ErrDenied
			}
			return fault
		})
		address := provider.Address{ID: cloud.Create(map[string]string{"old": "1"}).ID}
		change := provider.TagChange{Set: map[string]string{"new": "1"}}
		g.Expect(provider.KindOf(tested.Tag(t.Context(), address, change))).To(Equal(provider.Denied))
		change.Remove = []string{"old"}
		g.Expect(provider.KindOf(tested.Tag(t.Context(), address, change))).To(Equal(provider.OutcomeUnknown))
		g.Expect(cloud.Address(address.ID).Tags).To(BeEmpty())
	}
}
