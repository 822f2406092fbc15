package app

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"

	"externalip.dev/operator/pkg/provider"
)

// leaseStore is an API server that has room for one Lease.
type leaseStore struct {
	mu      sync.Mutex
	stored  *coordinationv1.Lease
	version int
}

func (s *leaseStore) get() *coordinationv1.Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stored.DeepCopy()
}

func (s *leaseStore) put(object *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stored != nil && s.stored.ResourceVersion != object.ResourceVersion {
		return nil, apierrors.NewConflict(coordinationv1.Resource("leases"), object.Name, nil)
	}
	s.version++
	s.stored = object.DeepCopy()
	s.stored.ResourceVersion = strconv.Itoa(s.version)
	return s.stored.DeepCopy(), nil
}

// replica runs client-go's elector and the succession as a manager does, and reads the cloud while it leads.
type replica struct {
	store                  *leaseStore
	lease                  *lease
	apiDown, cloudDown     atomic.Bool
	steppedDown, lostLease atomic.Bool
	probes                 atomic.Int32
	stop                   context.CancelFunc
}

func (r *replica) Get(_ context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	if r.apiDown.Load() {
		return nil, syscall.ECONNREFUSED
	}
	if current := r.store.get(); current != nil {
		return current, nil
	}
	return nil, apierrors.NewNotFound(coordinationv1.Resource("leases"), name)
}

func (r *replica) Create(
	ctx context.Context, object *coordinationv1.Lease, _ metav1.CreateOptions,
) (*coordinationv1.Lease, error) {
	return r.Update(ctx, object, metav1.UpdateOptions{})
}

func (r *replica) Update(
	_ context.Context, object *coordinationv1.Lease, _ metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	if r.apiDown.Load() {
		return nil, syscall.ECONNREFUSED
	}
	return r.store.put(object)
}

func (r *replica) readCloud() error {
	if r.cloudDown.Load() {
		return errors.New("no route")
	}
	return nil
}

func (r *replica) leads() bool { return r.lease.checkLeading() == nil }

func startReplica(t *testing.T, store *leaseStore, name string) *replica {
	ctx, stop := context.WithCancel(t.Context())
	r := &replica{store: store, stop: stop}
	r.lease = newLease(r, "lease", name)
	health := &cloudHealth{Observer: cloudMetrics{}, list: func(context.Context) ([]provider.Address, error) {
		r.probes.Add(1)
		return nil, r.readCloud()
	}}
	lead := func(ctx context.Context) {
		for {
			health.CallEnded(provider.OpRead, 0, r.readCloud())
			select {
			case <-ctx.Done():
				return
			case <-time.After(15 * time.Second):
			}
		}
	}
	go leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock: r.lease, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: lead,
			OnStoppedLeading: func() { r.lostLease.Store(true) },
		},
	})
	go func() {
		err := (&succession{lease: r.lease, checks: []healthCheck{health}, logger: logr.Discard()}).Start(ctx)
		r.steppedDown.Store(errors.Is(err, ErrSteppedDown))
		stop()
	}()
	time.Sleep(retryPeriod)
	return r
}

// withReplicas runs a test on a fake clock, with a leader and two standbys.
func withReplicas(t *testing.T, test func(g Gomega, leader, first, second *replica)) {
	synctest.Test(t, func(t *testing.T) {
		store := &leaseStore{}
		leader := startReplica(t, store, "leader")
		test(NewWithT(t), leader, startReplica(t, store, "first"), startReplica(t, store, "second"))
	})
}

func TestAStandbyMakesNoCloudCallWhileTheLeaderIsHealthy(t *testing.T) {
	withReplicas(t, func(g Gomega, leader, first, second *replica) {
		time.Sleep(time.Hour)
		g.Expect(leader.leads()).To(BeTrue())
		g.Expect(leader.probes.Load() + first.probes.Load() + second.probes.Load()).To(BeZero())
	})
}

func TestOnlyTheStandbyThatReadsTheCloudSucceeds(t *testing.T) {
	for range 20 { // The standbys race for the released Lease.
		withReplicas(t, func(g Gomega, leader, first, second *replica) {
			leader.cloudDown.Store(true)
			first.cloudDown.Store(true)
			time.Sleep(45 * time.Second)
			g.Expect(leader.steppedDown.Load()).To(BeTrue())
			g.Expect(second.leads()).To(BeTrue())
			g.Expect(second.store.get().Annotations).To(BeEmpty())
		})
	}
}

func TestASuccessorThatHasDiedKeepsNobodyWaitingLong(t *testing.T) {
	withReplicas(t, func(g Gomega, leader, first, second *replica) {
		leader.cloudDown.Store(true)
		first.cloudDown.Store(true)
		successor := func() string { return leader.store.get().Annotations[annotationSuccessor] }
		g.Eventually(successor, time.Minute, 10*time.Millisecond).Should(Equal("second"))
		second.apiDown.Store(true)
		g.Eventually(first.leads, leaseDuration, time.Second).Should(BeTrue())
	})
}

func TestAnOutageOfTheWholeCloudChangesNoLeader(t *testing.T) {
	for seconds := range 15 { // When it ends, any replica may be the first to notice.
		withReplicas(t, func(g Gomega, leader, first, second *replica) {
			setCloudDown := func(down bool) {
				for _, r := range []*replica{leader, first, second} {
					r.cloudDown.Store(down)
				}
			}
			setCloudDown(true)
			time.Sleep(5*time.Minute + time.Duration(seconds)*time.Second)
			g.Expect(first.probes.Load()).To(BeNumerically("~", 28, 3))
			setCloudDown(false)
			time.Sleep(time.Minute)
			g.Expect(leader.leads()).To(BeTrue())
			g.Expect(leader.store.get().Annotations).To(BeEmpty())
		})
	}
}

func TestALeaderOutlastsAnOutageOfTheAPIServerAndWritesNothingMeanwhile(t *testing.T) {
	withReplicas(t, func(g Gomega, leader, first, second *replica) {
		first.stop()
		second.stop()
		leader.apiDown.Store(true)
		time.Sleep(renewDeadline + time.Millisecond)
		g.Consistently(leader.leads, time.Minute, time.Second).Should(BeFalse())
		leader.apiDown.Store(false)
		g.Eventually(leader.leads, 3*time.Second, 100*time.Millisecond).Should(BeTrue())
		g.Consistently(leader.lostLease.Load, time.Minute, time.Second).Should(BeFalse())
	})
}

func TestALeaderThatWasCutOffLeavesTheLeaseToTheNewOne(t *testing.T) {
	withReplicas(t, func(g Gomega, leader, first, second *replica) {
		second.stop()
		leader.apiDown.Store(true)
		time.Sleep(time.Minute)
		leader.apiDown.Store(false)
		g.Consistently(func(g Gomega) {
			g.Expect(leaderOf(leader.store.get())).To(Equal("first"))
			g.Expect([]bool{leader.leads(), first.leads()}).To(Equal([]bool{false, true}))
		}, 3*time.Second, 10*time.Millisecond).Should(Succeed())
		g.Expect(leader.lostLease.Load()).To(BeTrue())
	})
}

func TestOnlyReadsThatKeepFailingMakeTheCloudUnreadable(t *testing.T) {
	failed, throttled := errors.New("no route"), &provider.Error{Kind: provider.Throttled}
	for name, test := range map[string]struct {
		operation provider.Operation
		results   []error
		want      bool
	}{
		"failed reads":      {provider.OpRead, []error{failed, failed}, true},
		"a success between": {provider.OpRead, []error{failed, nil, failed}, false},
		"throttled reads":   {provider.OpRead, []error{throttled, throttled}, false},
		"failed writes":     {provider.OpAssociate, []error{failed, failed}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			health := &cloudHealth{Observer: cloudMetrics{}}
			for _, err := range test.results {
				health.CallEnded(test.operation, 0, err)
				time.Sleep(unreadableAfter / 2)
			}
			NewWithT(t).Expect(health.failing()).To(Equal(test.want), name)
		})
	}
}
