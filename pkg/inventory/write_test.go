package inventory

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/fake"
)

// rig runs an inventory with the real intervals, on synctest's clock.
type rig struct {
	*WithT
	*Inventory
	ctx     context.Context
	account *cloudmodel.Account
}

func test(t *testing.T, options Options, body func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		options.ClusterID, options.Timing = "blue", timing.Default()
		account := cloudmodel.New(fake.Style, cloudmodel.Settings{Quota: 1000})
		r := rig{NewWithT(t), New(fake.New(account, "test"), options), t.Context(), account}
		go func() { _ = r.Start(t.Context()) }()
		synctest.Wait()
		body(r)
	})
}

// do makes a write for which meanwhile runs between the second decision and the call.
func (r rig) do(call func() Call, meanwhile func()) (result Result) {
	r.Expect(r.Do(r.ctx, Write{
		Call: call(), Requester: "test",
		Confirm: func(context.Context) (Call, error) {
			confirmed := call()
			meanwhile()
			return confirmed, nil
		},
		Record: func(_ context.Context, got Result) error {
			result = got
			return nil
		},
	})).To(Succeed())
	r.Expect(result.NotBefore).To(BeZero())
	return result
}

func (r rig) newAddress() Observation {
	tags := map[string]string{v1alpha1.TagCluster: "blue", v1alpha1.TagName: "sip"}
	result := r.do(func() Call { return Allocate{Tags: tags} }, func() {})
	r.Expect(result.Err).NotTo(HaveOccurred())
	return r.Find(result.Allocated.ID)
}

func (r rig) bind(seen Observation, instance string) error {
	return r.bindAfter(seen, instance, func() {})
}

func (r rig) bindAfter(seen Observation, instance string, meanwhile func()) error {
	to := OnInstance(instance, v1alpha1.CloudOptions{})
	return r.do(func() Call { return Associate{Address: r.Find(seen.ID), To: to} }, meanwhile).Err
}

func (r rig) releaseAfter(seen Observation, meanwhile func()) error {
	return r.do(func() Call { return Release{Address: r.Find(seen.ID), Owner: "sip"} }, meanwhile).Err
}

func (r rig) admit(operation provider.Operation, requester string, priority Priority) time.Time {
	return r.Inventory.calls.pacers[operation].takeTurn(requester, priority, time.Now())
}

func (r rig) calls(operation cloudmodel.Operation) int {
	return len(r.account.Calls(func(call cloudmodel.Call) bool { return call.Operation == operation }))
}

func TestAContradictionIsDistrustedAndThenConfirmedByID(t *testing.T) {
	test(t, Options{}, func(r rig) {
		seen, instance := r.newAddress(), r.account.Launch()
		r.Expect(r.bind(seen, instance)).To(Succeed())
		r.account.Detach(seen.ID)
		time.Sleep(14 * time.Second)
		r.Expect(r.verify(r.ctx, seen.ID)).To(MatchError(ErrUnsettled))
		reads := 0
		r.account.Intercept(func(cloudmodel.Call) (fault cloudmodel.Fault) {
			if reads++; reads == 2 {
				fault.Err = cloudmodel.ErrInternal
			}
			return fault
		})
		time.Sleep(30 * time.Second)
		r.Expect(r.Find(seen.IP).Bound()).To(BeTrue(), "a listing alone does not overrule our write")
		time.Sleep(30 * time.Second)
		r.Expect(r.Find(seen.IP).Bound()).To(BeFalse(), "it is confirmed though nobody asks")
		r.Expect(r.verify(r.ctx, seen.ID)).To(Succeed())
	})
}

func TestOurOwnWritesOccupyAnInstanceThatReadsShowFree(t *testing.T) {
	for _, fault := range []cloudmodel.Fault{{}, {LandAfter: 10 * time.Second}} {
		test(t, Options{}, func(r rig) {
			r.account.Tune(func(s *cloudmodel.Settings) { s.Lag = 3 * time.Second })
			first, second, instance := r.newAddress(), r.newAddress(), r.account.Launch()
			r.account.Intercept(func(call cloudmodel.Call) cloudmodel.Fault {
				return map[cloudmodel.Operation]cloudmodel.Fault{cloudmodel.OpAssociate: fault}[call.Operation]
			})
			r.Expect(r.bind(first, instance) == nil).To(Equal(!fault.Harmful()))
			r.Expect(r.bind(second, instance)).To(BeAssignableToTypeOf(&OccupiedError{}))
			time.Sleep(time.Minute)
		})
	}
}

func TestAnInstanceThatStaysUnknownIsSeldomTried(t *testing.T) {
	test(t, Options{}, func(r rig) {
		id, instance := r.newAddress().ID, r.account.Launch()
		var unknown atomic.Bool
		unknown.Store(true)
		r.account.Intercept(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
			if call.Operation == cloudmodel.OpAssociate && unknown.Load() {
				fault.Err = cloudmodel.Refuse(string(provider.InstanceNotFound), "no such instance")
			}
			return fault
		})
		bindAfter := func(pause time.Duration) error {
			time.Sleep(pause)
			return r.bind(r.Find(id), instance)
		}
		for range 15 {
			r.Expect(provider.KindOf(bindAfter(40 * time.Second))).To(Equal(provider.InstanceNotFound))
		}
		r.Expect(r.calls(cloudmodel.OpAssociate)).To(Equal(3), "the calls of the first minute, in which it may be lag")
		unknown.Store(false)
		r.Expect(bindAfter(3 * time.Minute)).To(Succeed())
	})
}

func TestNoWriteGoesOutOnAnOldReadOrWithoutTheLease(t *testing.T) {
	var fenced error
	test(t, Options{Fence: func() error { return fenced }}, func(r rig) {
		seen, instance := r.newAddress(), r.account.Launch()
		r.Expect(r.bindAfter(seen, instance, func() {
			r.account.Attach(r.account.Create(nil).ID, instance)
			time.Sleep(2*time.Second + time.Millisecond)
		})).To(MatchError(ContainSubstring("already has")))

		r.Expect(r.releaseAfter(seen, func() {
			r.account.Attach(seen.ID, r.account.Launch())
			time.Sleep(2*time.Second + time.Millisecond)
		})).To(MatchError(ErrUnsettled))
		r.account.Detach(seen.ID)

		fenced = errors.New("the lease is lost")
		r.Expect(r.releaseAfter(seen, func() {})).To(MatchError(ContainSubstring("lease")))
		r.Expect(r.account.Calls(cloudmodel.Call.Write)).To(HaveLen(1))
	})
}

func TestASlowAPIServerDoesNotStopAWrite(t *testing.T) {
	test(t, Options{}, func(r rig) {
		seen, instance := r.newAddress(), r.account.Launch()
		r.Expect(r.bindAfter(seen, instance, func() { time.Sleep(5 * time.Second) })).To(Succeed())
	})
}

func TestReadsShareCallsAndALoneOneDoesNotWait(t *testing.T) {
	const latency = 100 * time.Millisecond
	test(t, Options{}, func(r rig) {
		r.account.Tune(func(s *cloudmodel.Settings) { s.ReadLatency = latency })
		began := time.Now()
		r.Expect(r.Refresh(r.ctx, "lone")).To(Succeed())
		r.Expect(time.Since(began)).To(Equal(latency))

		before := r.calls(cloudmodel.OpRead)
		var readers sync.WaitGroup
		for n := range 200 {
			readers.Go(func() { _ = r.Refresh(r.ctx, fmt.Sprint(n)) })
		}
		readers.Wait()
		r.Expect(r.calls(cloudmodel.OpRead) - before).To(BeNumerically("<=", 3))
	})
}

func TestAnUrgentWriteDoesNotQueueBehindBulk(t *testing.T) {
	limits := map[provider.Operation]provider.Limit{provider.OpDisassociate: {Burst: 50, PerSecond: 5}}
	test(t, Options{Limits: limits}, func(r rig) {
		var admitted atomic.Int64
		for n := range 1000 {
			go func() {
				for turn := time.Now(); !turn.IsZero(); turn = r.admit(provider.OpDisassociate, fmt.Sprint(n), Bulk) {
					time.Sleep(time.Until(turn))
				}
				admitted.Add(1)
			}()
		}
		for range 10 {
			time.Sleep(10 * time.Second)
			r.Expect(r.admit(provider.OpDisassociate, "failover", Urgent)).To(BeZero())
		}
		r.Expect(admitted.Load()).To(BeNumerically("~", 25+100*5*headroom*bulkShare, 2))
		time.Sleep(time.Hour)
	})
}

func TestThePaceHalvesOnThrottlingAndRecovers(t *testing.T) {
	limits := map[provider.Operation]provider.Limit{provider.OpAllocate: {Burst: 50, PerSecond: 5}}
	test(t, Options{Limits: limits}, func(r rig) {
		pacer := r.Inventory.calls.pacers[provider.OpAllocate]
		began := time.Now()
		time.Sleep(time.Second)
		for range 10 {
			pacer.observe(began, &provider.Error{Kind: provider.Throttled})
		}
		r.Expect(float64(pacer.wire.Limit())).To(BeNumerically("~", 2.5*headroom),
			"calls that were in flight together count once")
		r.Expect(r.admit(provider.OpAllocate, "next", Urgent)).NotTo(BeZero())
		for range 10 {
			pacer.observe(time.Now(), nil)
		}
		r.Expect(float64(pacer.wire.Limit())).To(BeNumerically("~", 5*headroom))
	})
}

func TestAddressesShareAnInstanceOnlyAtDifferentPrivateIPs(t *testing.T) {
	test(t, Options{}, func(r rig) {
		instance, other := r.account.Launch(), r.account.Launch()
		first, second := r.account.AssignIP(instance, 0, false), r.account.AssignIP(instance, 1, true)
		bindAt := func(privateIP string) error {
			id, to := r.newAddress().ID, provider.Target{InstanceID: instance, PrivateIP: privateIP}
			call := func() Call { return Associate{Address: r.Find(id), To: Destination{Target: to}} }
			return r.do(call, func() {}).Err
		}
		r.Expect(bindAt(first)).To(Succeed())
		r.Expect(bindAt("")).To(Succeed(), "the node's own address goes beside a pod's")
		r.Expect(bindAt(second)).To(Succeed(), "and a pod's beside the node's")
		for _, taken := range []string{first, second, ""} {
			r.Expect(bindAt(taken)).To(BeAssignableToTypeOf(&OccupiedError{}))
		}
		r.Expect(bindAt(r.account.AssignIP(other, 0, false))).To(MatchError(ErrNoSuchPrivateIP))
		r.Expect(bindAt(r.AddressOn(instance).Association.PrivateIP)).To(HaveOccurred(), "a primary IP is no pod's")
		r.Expect(r.calls(cloudmodel.OpAssociate)).To(Equal(3))
	})
}

// failingAllocations is a Tracker for which every operation is an allocation that has failed.
type failingAllocations struct{ provider.Tracker }

func (failingAllocations) Progress(string) provider.Progress {
	return provider.Progress{
		Operation: provider.OpAllocate, EndedAt: time.Now(), Err: &provider.Error{Kind: provider.Quota},
	}
}

func TestAFailedAllocationThatOnlyAListingShowsIsRemembered(t *testing.T) {
	test(t, Options{}, func(r rig) {
		r.addresses.tracker = failingAllocations{}
		id := r.newAddress().ID
		r.account.Destroy(id)
		time.Sleep(time.Second)
		r.Expect(r.ListOnce(r.ctx)).To(Succeed())
		r.Expect(r.Find(id).Exists).To(BeFalse())
		r.Expect(provider.KindOf(r.Find(id).Failure.Err)).To(Equal(provider.Quota))
	})
}

// runningOperations is a Tracker on which no write ever ends.
type runningOperations struct{ provider.Tracker }

func (runningOperations) Progress(string) provider.Progress {
	return provider.Progress{Operation: provider.OpAllocate}
}

func TestOneReadFollowsEveryOperationThatRuns(t *testing.T) {
	test(t, Options{}, func(r rig) {
		r.addresses.tracker = runningOperations{}
		asked, other := r.newAddress().ID, r.newAddress().ID
		time.Sleep(time.Second)
		r.Expect(r.Refresh(r.ctx, asked)).To(Succeed())
		r.Expect(r.Find(other).PolledAt).To(Equal(time.Now()))

		fault := cloudmodel.Fault{Err: cloudmodel.ErrDenied}
		r.account.Intercept(func(cloudmodel.Call) cloudmodel.Fault { return fault })
		r.Expect(r.Refresh(r.ctx, asked)).NotTo(Succeed())
		fault = cloudmodel.Fault{}
		time.Sleep(time.Second)
		r.Expect(r.Refresh(r.ctx, asked)).To(Succeed())
		r.Expect(r.Find(other).PolledAt).To(BeTemporally("<", time.Now()), "it may have caused the failure")
	})
}
