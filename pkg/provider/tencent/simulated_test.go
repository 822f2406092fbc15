package tencent_test

import (
	"strconv"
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
		{v1alpha1.TencentOptions{InitialBandwidthMbps: 30}, false, "AnycastEIP", 30},
		{v1alpha1.TencentOptions{InitialBandwidthMbps: 30, BandwidthMbps: 40}, false, "AnycastEIP", 40},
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

func TestInitialBandwidthChangesNoExistingAddress(t *testing.T) {
	g, _, tested := start(t)
	options := v1alpha1.CloudOptions{Tencent: &v1alpha1.TencentOptions{InitialBandwidthMbps: 100}}
	g.Expect(tested.Outdated(provider.Address{BandwidthMbps: 500}, options)).To(BeFalse())
	// A pool replaces the free members whose immutable options differ from its template's.
	g.Expect(v1alpha1.CloudOptions{}.WithMutable(options)).To(Equal(options))
}

func TestNoValueOfTheAttemptTagIsCreated(t *testing.T) {
	g, cloud, tested := start(t)
	cloud.Tencent.TagsMustExist = true
	tags := map[string]string{v1alpha1.TagOrigin: "allocated", v1alpha1.TagAttempt: "abc-1"}
	address, err := tested.Allocate(t.Context(), provider.Allocation{Token: "abc-1", Tags: tags})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(tested.Tag(t.Context(), address, provider.TagChange{Set: tags})).To(Succeed())
	g.Expect(cloud.Tencent.TagValues(v1alpha1.TagAttempt)).To(BeEmpty())
	g.Expect(cloud.Tencent.TagValues(v1alpha1.TagOrigin)).To(ConsistOf("allocated"))
}

func TestWhenANameCountsAsAnAttempt(t *testing.T) {
	g, cloud, tested := start(t)
	for _, c := range []struct{ name, origin, tag, want string }{
		{"externalip-abc-1", "allocated", "", "abc-1"},
		{"externalip-abc-1", "allocated", "old-1", "old-1"},
		{"externalip-abc-1", "adopted", "", ""},
		{"renamed-by-hand", "allocated", "", ""},
	} {
		tags := map[string]string{v1alpha1.TagOrigin: c.origin}
		if c.tag != "" {
			tags[v1alpha1.TagAttempt] = c.tag
		}
		id := cloud.Create(tags).ID
		cloud.Edit(id, func(address *cloudmodel.Address) { address.Name = c.name })
		found, err := tested.Get(t.Context(), []string{id})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(found[0].Tags[v1alpha1.TagAttempt]).To(Equal(c.want), "%+v", c)
	}
}

func TestAKeyTakesAThousandValues(t *testing.T) {
	g, cloud, tested := start(t)
	address := provider.Address{ID: cloud.Create(nil).ID}
	set := func(value int) error {
		return tested.Tag(t.Context(), address, provider.TagChange{Set: map[string]string{"n": strconv.Itoa(value)}})
	}
	for value := range 1000 {
		g.Expect(set(value)).To(Succeed())
	}
	g.Expect(provider.KindOf(set(1000))).To(Equal(provider.Quota))
	g.Expect(set(0)).To(Succeed())
}
