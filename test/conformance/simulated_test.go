package conformance

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
	ec2sim "externalip.dev/operator/test/sim/ec2"
	"externalip.dev/operator/test/sim/gce"
	tencentsim "externalip.dev/operator/test/sim/tencent"
)

// variants have each quirk of a cloud both ways.
var variants = []struct {
	cloud   sim.Name
	ec2     ec2sim.Quirks
	tencent tencentsim.Quirks
}{
	{cloud: sim.Fake},
	{cloud: sim.AWS},
	{cloud: sim.AWS, ec2: ec2sim.Quirks{DefaultVPC: true, SharedBuckets: true, RepeatFails: true, ScopedPolicy: true}},
	{cloud: sim.Tencent},
	{cloud: sim.Tencent, tencent: tencentsim.Quirks{
		OrdinaryIPBlocks: true, HidesAnycast: true, TagsMustExist: true, TokensOutliveAddresses: true,
		NewestFirst: true, OmitsTaskID: true, Legacy: true, DeniesDescribeInstances: true,
	}},
	{cloud: sim.GCP},
	{cloud: sim.GCPOpposite},
}

// onEachVariant runs each test on a fresh account of each variant.
func onEachVariant(t *testing.T, test func(*subject, *sim.Cloud)) {
	sim.Isolate()
	for n, variant := range variants {
		t.Run(fmt.Sprint(variant.cloud, "-", n), func(t *testing.T) {
			g := NewWithT(t)
			settings := cloudmodel.Settings{Quota: 500, Lag: 10 * time.Millisecond, Settle: 10 * time.Millisecond}
			cloud, err := sim.New(variant.cloud, settings)
			g.Expect(err).NotTo(HaveOccurred())
			t.Cleanup(cloud.Close)
			if cloud.EC2 != nil {
				cloud.EC2.Quirks = variant.ec2
			} else if cloud.Tencent != nil {
				cloud.Tencent.Quirks = variant.tencent
			}
			if cloud.GCE != nil { // The contract is about instances with no public IP.
				cloud.Style.Launched = func(n int, instance *cloudmodel.Instance) {
					gce.Style.Launched(n, instance)
					gce.Private(instance)
				}
			}
			tested, err := cloud.Provider(t.Context(), "conformance")
			g.Expect(err).NotTo(HaveOccurred())
			test(newSubject(t, tested, [2]string{cloud.Launch(), cloud.Launch()}), cloud)
		})
	}
}

func TestContract(t *testing.T) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) { onEachVariant(t, func(s *subject, _ *sim.Cloud) { test(s) }) })
	}
}

// The tests below need faults or sizes that only a simulator can give.

func TestErrorsHaveMeaningsAndNoCallIsRepeated(t *testing.T) {
	onEachVariant(t, func(s *subject, cloud *sim.Cloud) {
		var fault atomic.Pointer[cloudmodel.Fault]
		cloud.Intercept(func(cloudmodel.Call) cloudmodel.Fault { return *fault.Load() })
		for kind, faults := range map[provider.Kind][]cloudmodel.Fault{
			provider.Throttled:      {{Err: cloudmodel.ErrThrottled}},
			provider.Denied:         {{Err: cloudmodel.ErrDenied}},
			provider.Quota:          {{Err: cloudmodel.ErrQuota}},
			provider.OutcomeUnknown: {{Err: cloudmodel.ErrInternal}, {LoseReply: true}},
		} {
			for _, injected := range faults {
				fault.Store(&injected)
				before := len(cloud.Calls(cloudmodel.Call.Write))
				_, err := s.Allocate(s.ctx, provider.Allocation{Token: "token"})
				s.Expect(provider.KindOf(err)).To(Equal(kind), "%v", err)
				s.Expect(cloud.Calls(cloudmodel.Call.Write)).To(HaveLen(before + 1))
				s.Expect(err.Error()).NotTo(MatchRegexp(`Encoded|simulated|127\.0\.0\.1`))
			}
		}
		fault.Store(&cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		s.Expect(s.Check(s.ctx, provider.CheckRequest{ClusterID: "blue"})).To(ContainElement(HaveField("Verdict",
			provider.Failed)))
		fault.Store(&cloudmodel.Fault{})
	})
}

func TestReadsAreWhole(t *testing.T) {
	onEachVariant(t, func(s *subject, cloud *sim.Cloud) {
		cloud.Tune(func(settings *cloudmodel.Settings) { settings.Lag = 0 })
		var ids, instances []string
		for n := range 250 {
			address := cloud.Create(nil)
			cloud.Edit(address.ID, func(a *cloudmodel.Address) { a.Kind = "AnycastEIP" })
			if n < provider.BatchSize {
				ids, instances = append(ids, address.ID), append(instances, cloud.Launch())
				cloud.Attach(address.ID, instances[n])
			}
		}
		s.Expect(s.List(s.ctx)).To(HaveLen(250))
		s.Expect(s.Get(s.ctx, ids)).To(HaveLen(provider.BatchSize))
		s.Expect(s.Instances(s.ctx, instances)).To(And(
			HaveLen(provider.BatchSize), HaveEach(HaveField("AddressIDs", HaveLen(1)))))

		// An address that goes between two pages shifts the rest, which would hide one of them.
		var shift sync.Once
		cloud.Intercept(func(call cloudmodel.Call) cloudmodel.Fault {
			if call.Continuation {
				shift.Do(func() { cloud.Destroy(ids[0]) })
			}
			return cloudmodel.Fault{}
		})
		listed, err := s.List(s.ctx)
		s.Expect(err).NotTo(HaveOccurred())
		listedIDs := sets.New[string]()
		for _, address := range listed {
			listedIDs.Insert(address.ID)
		}
		s.Expect(listedIDs.Insert(ids[0])).To(HaveLen(250))
	})
}

func TestIdentityIsOneReadAndKeepsTheRegionOnFailure(t *testing.T) {
	onEachVariant(t, func(s *subject, cloud *sim.Cloud) {
		if cloud.GCE != nil { // Every request names the project, so there is nothing to ask.
			s.Expect(s.Identity(s.ctx)).To(Equal(provider.Identity{Account: gce.Project, Region: gce.Region}))
			s.Expect(cloud.Calls(func(cloudmodel.Call) bool { return true })).To(BeEmpty())
			return
		}
		cloud.Tune(func(settings *cloudmodel.Settings) { settings.AccountID = "42" })
		s.Expect(s.Identity(s.ctx)).To(Equal(provider.Identity{Account: "42", Region: cloud.Style.Region}))

		var fault atomic.Pointer[cloudmodel.Fault]
		cloud.Intercept(func(cloudmodel.Call) cloudmodel.Fault { return *fault.Load() })
		for kind, injected := range map[provider.Kind]error{
			provider.Throttled:      cloudmodel.ErrThrottled,
			provider.Denied:         cloudmodel.ErrDenied,
			provider.OutcomeUnknown: cloudmodel.ErrInternal,
		} {
			fault.Store(&cloudmodel.Fault{Err: injected})
			identity, err := s.Identity(s.ctx)
			s.Expect(provider.KindOf(err)).To(Equal(kind), "%v", err)
			s.Expect(identity).To(Equal(provider.Identity{Region: cloud.Style.Region}))
		}
		fault.Store(&cloudmodel.Fault{})
		s.Expect(cloud.Calls(func(cloudmodel.Call) bool { return true })).To(And(
			HaveLen(4), HaveEach(HaveField("Operation", cloudmodel.OpRead))))
	})
}

func TestAnInstanceThatRefusesChangesNothing(t *testing.T) {
	onEachVariant(t, func(s *subject, cloud *sim.Cloud) {
		refusing := cloud.Launch(func(instance *cloudmodel.Instance) { instance.RefusesBinding = true })
		s.Expect(s.TargetOn(s.instance(refusing), s.options)).Error().To(Succeed(), "no read shows it")
		address := s.allocate()
		_, err := s.Associate(s.ctx, s.binding(address, refusing))
		err = s.outcome(address.ID, err)
		s.Expect(provider.KindOf(err)).To(Equal(provider.Rejected), "%v", err)

		canMove := s.Capabilities().MovesInOneCall
		s.Expect(canMove).To(Equal(cloud.Name == sim.Fake || cloud.Name == sim.AWS))
		if !canMove {
			return
		}
		address = s.associate(address, s.instances[0])
		_, err = s.Associate(s.ctx, s.moving(address, refusing))
		s.Expect(provider.KindOf(err)).To(Equal(provider.Rejected), "%v", err)
		s.Expect(cloud.Address(address.ID).AssociationID).To(Equal(address.Association.ID))

		before := len(cloud.Calls(cloudmodel.Call.Write))
		s.Expect(s.Associate(s.ctx, s.moving(address, s.instances[1]))).Error().To(Succeed())
		s.Expect(cloud.Calls(cloudmodel.Call.Write)).To(HaveLen(before + 1))
		s.await(address.ID, func(a provider.Address) bool { return a.Association.InstanceID == s.instances[1] })
	})
}

func TestAnEndedInstanceIsLeftOutUnlessTheCloudWillNotSay(t *testing.T) {
	onEachVariant(t, func(s *subject, cloud *sim.Cloud) {
		cloud.Terminate(s.instances[0])
		found, err := s.Instances(s.ctx, s.instances[:])
		s.Expect(err).NotTo(HaveOccurred())
		if cloud.Tencent != nil && cloud.Tencent.DeniesDescribeInstances {
			s.Expect(found).To(And(HaveLen(2), HaveEach(HaveField("Unverified", true))))
		} else {
			s.Expect(found).To(ConsistOf(And(HaveField("ID", s.instances[1]), HaveField("Unverified", false))))
		}
	})
}

func TestAnAddressOnAnotherInterfaceOrABareOneShowsAndCanBeUnbound(t *testing.T) {
	onEachVariant(t, func(s *subject, cloud *sim.Cloud) {
		address := s.associate(s.allocate(), s.instances[0])
		primary := address.Association.InterfaceID
		cloud.AttachToInterface(address.ID, s.instances[0], 1)
		address = s.await(address.ID, func(a provider.Address) bool { return a.Association.InterfaceID != primary })
		s.Expect(address.Association.InstanceID).To(Equal(s.instances[0]))

		if cloud.GCE != nil { // No interface outlives its instance there.
			s.release(address)
			return
		}
		cloud.TerminateLeavingInterface(s.instances[0])
		bare := s.await(address.ID, func(a provider.Address) bool { return a.Association.InstanceID == "" })
		s.Expect(bare.Association.InterfaceID).To(Equal(address.Association.InterfaceID))
		s.release(bare)
	})
}

func TestTheAttemptShowsAsATagUntilItIsRemoved(t *testing.T) {
	onEachVariant(t, func(s *subject, cloud *sim.Cloud) {
		tags := map[string]string{runTag: s.run, v1alpha1.TagOrigin: "allocated", v1alpha1.TagAttempt: "abc-1"}
		allocated, err := s.Allocate(s.ctx, provider.Allocation{Token: "abc-1", Tags: tags})
		s.Expect(err).NotTo(HaveOccurred())
		address := s.await(allocated.ID, showing(provider.TagChange{Set: tags}))
		s.Expect(cloud.AttemptOf(cloud.Address(address.ID))).To(Equal("abc-1"))

		removal := provider.TagChange{Remove: []string{v1alpha1.TagAttempt}}
		s.retry(func() error { return s.Tag(s.ctx, address, removal) })
		s.Expect(s.await(address.ID, showing(removal)).Tags).To(HaveKey(v1alpha1.TagOrigin))
	})
}
