package tencent_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
)

func start(t *testing.T) (*WithT, *sim.Cloud, provider.Provider) {
	sim.Isolate()
	g := NewWithT(t)
	cloud, err := sim.New(sim.Tencent, cloudmodel.Settings{Quota: 20})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cloud.Close)
	tested, err := cloud.Provider(t.Context(), "test")
	g.Expect(err).NotTo(HaveOccurred())
	return g, cloud, tested
}

func TestOptionsReachTheCloud(t *testing.T) {
	for _, c := range []struct {
		options   v1alpha1.TencentOptions
		legacy    bool
		kind      string
		bandwidth int32
	}{
		{v1alpha1.TencentOptions{AnycastZone: "ANYCAST_ZONE_GLOBAL", BandwidthMbps: 2000}, false, "AnycastEIP", 2000},
		{v1alpha1.TencentOptions{
			AddressType: "EIP", ChargeType: "BANDWIDTH_PACKAGE", BandwidthPackageID: "bwp-1", BandwidthMbps: 500,
		}, false, "EIP", 500},
		{v1alpha1.TencentOptions{AddressType: "HighQualityEIP"}, false, "HighQualityEIP", 100},
		{v1alpha1.TencentOptions{AddressType: "EIP"}, true, "EIP", 0},
	} {
		g, cloud, tested := start(t)
		cloud.Tencent.Legacy = c.legacy
		request := provider.Allocation{Token: "once", Options: v1alpha1.CloudOptions{Tencent: &c.options}}
		first, err := tested.Allocate(t.Context(), request)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(tested.Allocate(t.Context(), request)).To(HaveField("ID", first.ID),
			"a repeated token gives the same address")
		g.Expect(cloud.Addresses()).To(ConsistOf(And(
			HaveField("Kind", c.kind), HaveField("BandwidthMbps", c.bandwidth),
			HaveField("Source", string(c.options.AnycastZone)))))
	}
}

func TestAFailureInsideASuccessfulReplyIsAnError(t *testing.T) {
	g, cloud, tested := start(t)
	cloud.Intercept(func(cloudmodel.Call) cloudmodel.Fault { return cloudmodel.Fault{Doom: true} })
	address := provider.Address{ID: cloud.Create(nil).ID}
	err := tested.Tag(t.Context(), address, provider.TagChange{Set: map[string]string{"a": "b"}})
	g.Expect(provider.KindOf(err)).To(Equal(provider.Busy))
}
