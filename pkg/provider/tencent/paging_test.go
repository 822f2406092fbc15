package tencent_test

import (
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
)

func TestAListingMissesNoAddressThatExistsThroughout(t *testing.T) {
	const seeds, maxChurn = 40, 40
	for seed := range uint64(seeds) {
		for _, newestFirst := range []bool{false, true} {
			g, cloud, tested := start(t)
			cloud.Tencent.NewestFirst = newestFirst
			random := rand.New(rand.NewPCG(seed, 0))
			for range 101 + random.IntN(400) {
				cloud.Create(nil)
			}
			first := cloud.Addresses()
			cloud.Intercept(func(cloudmodel.Call) cloudmodel.Fault {
				// A run of neighbours goes at once, since that shifts the offsets most.
				all := cloud.Addresses()
				from := random.IntN(len(all))
				for _, address := range all[from:min(from+random.IntN(maxChurn), len(all))] {
					cloud.Destroy(address.ID)
				}
				for range random.IntN(maxChurn) {
					cloud.Create(nil)
				}
				return cloudmodel.Fault{}
			})

			listed, err := tested.List(t.Context())
			g.Expect(err).NotTo(HaveOccurred(), "seed %d, newest first: %t", seed, newestFirst)
			missed := sets.New[string]()
			for _, address := range first {
				if cloud.Address(address.ID).ID != "" {
					missed.Insert(address.ID)
				}
			}
			for _, address := range listed {
				missed.Delete(address.ID)
			}
			g.Expect(missed).To(BeEmpty(), "seed %d, newest first: %t", seed, newestFirst)
		}
	}
}

func TestAListingThatCannotKeepUpEnds(t *testing.T) {
	g, cloud, tested := start(t)
	cloud.Intercept(func(cloudmodel.Call) cloudmodel.Fault {
		for range 150 {
			cloud.Create(nil)
		}
		return cloudmodel.Fault{}
	})
	_, err := tested.List(t.Context())
	g.Expect(provider.KindOf(err)).To(Equal(provider.Busy))
	g.Expect(len(cloud.Calls(func(cloudmodel.Call) bool { return true }))).To(BeNumerically("<", 15))
}
