package gcp_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim/gce"
	"externalip.dev/operator/test/sim/iam"
)

func TestAZoneThatIsDownHidesOnlyItself(t *testing.T) {
	g, cloud, config := simulate(t)
	instance, free := cloud.Launch(), cloud.Create(nil)
	cloud.GCE.DownZone = gce.OtherZone
	tested := connect(t, config)
	listed, err := tested.List(t.Context())
	g.Expect(listed, err).To(ConsistOf(HaveField("ID", free.ID)))
	g.Expect(tested.Instances(t.Context(), []string{instance})).To(HaveLen(1))
	g.Expect(tested.Instances(t.Context(),
		[]string{gce.Project + "/" + gce.OtherZone + "/a"})).Error().To(HaveOccurred())

	// An earlier leader may be binding the address there.
	g.Expect(provider.KindOf(tested.Release(t.Context(), listed[0]))).To(Equal(provider.Busy))
	cloud.ByHand(func(*cloudmodel.Tx) { cloud.GCE.DownZone = "" })
	g.Expect(tested.Release(t.Context(), listed[0])).To(Succeed())
}

func TestAnOperationIsReadByNameIfTheRoleAllows(t *testing.T) {
	for _, mayGet := range []bool{true, false} {
		g, cloud, config := simulate(t)
		role, err := cloud.Grant("test", provider.PolicyRequest{})
		g.Expect(err).NotTo(HaveOccurred())
		if !mayGet {
			role.Remove(iam.Permission{Action: "compute.regionOperations.get", Resource: "*"})
		}
		tested := connect(t, config)
		g.Expect(tested.List(t.Context())).To(BeEmpty())
		lists := func() int {
			return len(cloud.Calls(func(c cloudmodel.Call) bool { return c.Action == "regionOperations.list" }))
		}
		before := lists()
		address, err := tested.Allocate(t.Context(), provider.Allocation{Token: "a"})
		g.Expect(err).NotTo(HaveOccurred())
		g.Eventually(tested.Get).WithArguments(t.Context(),
			[]string{address.ID}).Should(ConsistOf(HaveField("Busy", false)))
		g.Expect(lists() == before).To(Equal(mayGet))
	}
}
