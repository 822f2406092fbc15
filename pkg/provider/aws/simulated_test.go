package aws_test

import (
	"fmt"
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
)

func start(t *testing.T) (*WithT, *sim.Cloud, provider.Provider) {
	sim.Isolate()
	g := NewWithT(t)
	cloud, err := sim.New(sim.AWS, cloudmodel.Settings{Quota: 5})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cloud.Close)
	tested, err := cloud.Provider(t.Context(), "test")
	g.Expect(err).NotTo(HaveOccurred())
	return g, cloud, tested
}

func only[T any](found []T, err error) T {
	if err != nil || len(found) != 1 {
		panic(fmt.Sprintf("want one result, got %v, %v", found, err))
	}
	return found[0]
}

func TestNodeLocation(t *testing.T) {
	g, _, tested := start(t)
	for _, c := range []struct{ label, providerID, want string }{
		{"eu-west-1b", "", "eu-west-1"},
		{"eu-west-1-dub-2a", "aws:///eu-west-1a/i-0a", "eu-west-1-dub-2"},
		{"eu-west-1-wl1-dub-wlz-1", "", "eu-west-1-wl1-dub-wlz-1"},
		{"", "aws:///eu-west-1-dub-1b/i-0a", "eu-west-1-dub-1"},
		{"rack-7", "aws:///eu-west-1a/i-0a", "eu-west-1"},
		{"us-east-1a", "", ""},
		{"eu-west-10a", "", ""},
		{"", "aws:////i-0a", ""},
		{"", "i-0a", ""},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: c.providerID}}
		node.Labels = map[string]string{corev1.LabelTopologyZone: c.label}
		g.Expect(tested.Parts().Locations.NodeLocation(node)).To(Equal(c.want), "%+v", c)
	}
}

func TestAnAddressIsAllocatedWhereItsNodeCanBindIt(t *testing.T) {
	for _, group := range []string{"eu-west-1-dub-1", "eu-west-1-wl1-dub-wlz-1"} {
		g, cloud, tested := start(t)
		id := cloud.Launch(func(instance *cloudmodel.Instance) { instance.BorderGroup = group })
		target, _ := only(tested.Instances(t.Context(), []string{id})).TargetAt(0)
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: cloud.ProviderID(id)}}

		regional, err := tested.Allocate(t.Context(), provider.Allocation{Location: "eu-west-1"})
		g.Expect(err).NotTo(HaveOccurred())
		_, err = tested.Associate(t.Context(), provider.Binding{Address: regional, Target: target})
		g.Expect(provider.KindOf(err)).To(Equal(provider.Rejected))

		request := provider.Allocation{Location: tested.Parts().Locations.NodeLocation(node)}
		local, err := tested.Allocate(t.Context(), request)
		g.Expect(err).NotTo(HaveOccurred())
		there := And(HaveField("Location", group), HaveField("IP", cloud.Address(local.ID).IP))
		g.Expect(local).To(there)
		g.Expect(tested.Get(t.Context(), []string{local.ID})).To(ConsistOf(there))
		g.Expect(tested.Associate(t.Context(), provider.Binding{Address: local, Target: target})).Error().To(Succeed())

		request.Options.AWS = &v1alpha1.AWSOptions{NetworkBorderGroup: "eu-west-1"}
		g.Expect(tested.Parts().Locations.RequestedLocation(request.Options)).To(Equal("eu-west-1"))
		g.Expect(tested.Allocate(t.Context(), request)).To(HaveField("Location", "eu-west-1"), "the options come first")
	}
}

func TestABareInterfaceGivesUpItsAddressAndAGatewayDoesNot(t *testing.T) {
	g, cloud, tested := start(t)
	id, ended := cloud.Create(nil).ID, cloud.Launch()
	target, _ := only(tested.Instances(t.Context(), []string{cloud.Launch()})).TargetAt(0)
	move := func() error {
		address := only(tested.Get(t.Context(), []string{id}))
		_, err := tested.Associate(t.Context(), provider.Binding{Address: address, Target: target, Move: true})
		return err
	}
	cloud.Attach(id, ended)
	cloud.TerminateLeavingInterface(ended)
	g.Expect(move()).To(Succeed())
	g.Expect(cloud.Address(id).Instance).To(Equal(target.InstanceID))
	cloud.AttachToGateway(id)
	g.Expect(provider.CodeOf(move())).To(Equal("AuthFailure"))
}

func TestUnbindingAnAssociationThatHasGone(t *testing.T) {
	for scoped, want := range map[bool]provider.Kind{true: provider.Denied, false: provider.NotFound} {
		g, cloud, tested := start(t)
		cloud.EC2.ScopedPolicy = scoped
		id := cloud.Create(nil).ID
		cloud.Attach(id, cloud.Launch())
		address := only(tested.List(t.Context()))
		cloud.Detach(id)
		_, err := tested.Disassociate(t.Context(), address)
		g.Expect(provider.KindOf(err)).To(Equal(want))
	}
}

func TestAReverseDNSRecordBlocksARelease(t *testing.T) {
	g, cloud, tested := start(t)
	cloud.Edit(cloud.Create(nil).ID, func(address *cloudmodel.Address) { address.PTRSet = true })
	g.Expect(tested.Release(t.Context(), only(tested.List(t.Context())))).To(And(
		HaveField("Kind", provider.Rejected), HaveField("Code", "InvalidAddress.PtrSet")))
	g.Expect(cloud.Addresses()).To(HaveLen(1))
}

func TestAnExactIPIsAllocatedOrNothingIs(t *testing.T) {
	g, cloud, tested := start(t)
	cloud.EC2.Pools = map[string]netip.Prefix{
		"ipv4pool-ec2-1": netip.MustParsePrefix("203.0.113.0/24"),
		"ipam-pool-1":    netip.MustParsePrefix("198.51.100.0/24"),
	}
	released := func() v1alpha1.IPv4Address {
		address := cloud.Create(nil)
		cloud.Destroy(address.ID)
		return v1alpha1.IPv4Address(address.IP)
	}
	recoverable, taken, overQuota := released(), released(), released()
	cloud.GiveToAnotherAccount(string(taken))
	cloud.Tune(func(settings *cloudmodel.Settings) { settings.Quota = 3 })

	// Each row finds the account as the rows before it left it.
	for _, c := range []struct {
		options v1alpha1.AWSOptions
		refusal provider.Kind
	}{
		{options: v1alpha1.AWSOptions{Address: recoverable}},
		{options: v1alpha1.AWSOptions{Address: recoverable}, refusal: provider.Rejected},
		{options: v1alpha1.AWSOptions{Address: taken}, refusal: provider.Rejected},
		{options: v1alpha1.AWSOptions{Address: "192.0.2.1"}, refusal: provider.Rejected},
		{options: v1alpha1.AWSOptions{Address: "192.0.2.1", IPAMPoolID: "ipam-pool-1"}, refusal: provider.Rejected},
		{options: v1alpha1.AWSOptions{Address: "198.51.100.7", IPAMPoolID: "ipam-pool-1"}},
		{options: v1alpha1.AWSOptions{Address: "203.0.113.7", PublicIPv4Pool: "ipv4pool-ec2-1"}},
		{options: v1alpha1.AWSOptions{Address: overQuota}, refusal: provider.Quota},
	} {
		before, wanted := cloud.Addresses(), string(c.options.Address)
		request := provider.Allocation{Options: v1alpha1.CloudOptions{AWS: &c.options}}
		address, err := tested.Allocate(t.Context(), request)
		g.Expect(provider.KindOf(err)).To(Equal(c.refusal), "%+v: %v", c, err)
		if c.refusal == provider.Rejected {
			g.Expect(err).To(MatchError(ContainSubstring("aws.address " + wanted)))
		}
		if err != nil {
			g.Expect(cloud.Addresses()).To(Equal(before))
			continue
		}
		g.Expect([]string{address.IP, cloud.Address(address.ID).IP}).To(HaveEach(wanted))
	}
}
