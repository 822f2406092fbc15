package conformance

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
	ec2sim "externalip.dev/operator/test/sim/ec2"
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
	{cloud: sim.AWS, ec2: ec2sim.Quirks{DefaultVPC: true, SharedBuckets: true, RepeatFails: true}},
	{cloud: sim.Tencent},
	{cloud: sim.Tencent, tencent: tencentsim.Quirks{
		OrdinaryIPBlocks: true, HidesAnycast: true, TagsMustExist: true, TokensOutliveAddresses: true,
		NewestFirst: true, OmitsTaskID: true, Legacy: true,
	}},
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
		s.Expect(s.Check(s.ctx, "blue")).To(ContainElement(HaveField("Verdict", provider.Failed)))
		fault.Store(&cloudmodel.Fault{})
	})
}

func TestReadsAreWholeOrFail(t *testing.T) {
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
		if listed, err := s.List(s.ctx); err == nil {
			s.Expect(listed).To(HaveLen(250))
		}
	})
}
