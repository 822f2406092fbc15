package app

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	// retryPeriod, which the elector stretches by up to 2.2, is how soon a standby sees a released lease.
	retryPeriod = time.Second
	// successorGrace is how long the other replicas leave a released Lease to its successor.
	successorGrace = 5 * time.Second
)

// The annotations on the Lease.
const (
	// annotationLeaderProblem on the Lease names the health check that the leader fails.
	annotationLeaderProblem = v1alpha1.KeyPrefix + "leader-problem"
	// annotationSuccessor on the Lease is the identity of a standby that passes that check.
	annotationSuccessor = v1alpha1.KeyPrefix + "successor"
)

var (
	errNotLeading       = errors.New("this replica is no longer the leader")
	errLeftForSuccessor = errors.New("the Lease is left for the replica that was named its successor")
)

// leaseClient has the verbs that the chart grants.
type leaseClient interface {
	Get(context.Context, string, metav1.GetOptions) (*coordinationv1.Lease, error)
	Create(context.Context, *coordinationv1.Lease, metav1.CreateOptions) (*coordinationv1.Lease, error)
	Update(context.Context, *coordinationv1.Lease, metav1.UpdateOptions) (*coordinationv1.Lease, error)
}

// lease is the lock of the leader election. Unlike client-go's, it knows when it was last renewed, outlasts an
// outage of the API server, and carries the annotations through which a leader is replaced.
type lease struct {
	client         leaseClient
	name, identity string

	// running ends when the manager begins to stop.
	running context.Context
	stop    context.CancelFunc

	// seen is the Lease as the elector last read or wrote it. The elector's writes are conditional on it.
	seen      atomic.Pointer[coordinationv1.Lease]
	renewedAt atomic.Pointer[time.Time]
	// problem is what the next renewal writes to annotationLeaderProblem.
	problem atomic.Pointer[string]
	// releasedAt is when the Lease was first seen without a leader. Only the elector uses it.
	releasedAt time.Time
}

func connectLease(config *rest.Config, namespace, name string) (*lease, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Timeout = renewDeadline / 2 // One hung request must not use up the deadline.
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return newLease(client.Leases(namespace), name, host+"_"+string(uuid.NewUUID())), nil
}

func newLease(client leaseClient, name, identity string) *lease {
	l := &lease{client: client, name: name, identity: identity}
	l.running, l.stop = context.WithCancel(context.Background())
	l.seen.Store(&coordinationv1.Lease{})
	return l
}

func (l *lease) configure(options *manager.Options) {
	options.LeaderElection, options.LeaderElectionReleaseOnCancel = true, true
	options.LeaderElectionResourceLockInterface = l
	options.LeaseDuration = new(leaseDuration)
	options.RenewDeadline = new(renewDeadline)
	options.RetryPeriod = new(retryPeriod)
}

func leaderOf(object *coordinationv1.Lease) string { return ptr.Deref(object.Spec.HolderIdentity, "") }

// checkLeading returns an error unless this replica renewed the Lease recently enough to be sure of it. A manager
// learns that it has lost only at its next try, and could write to the cloud before that.
func (l *lease) checkLeading() error {
	if renewedAt := l.renewedAt.Load(); renewedAt == nil || time.Since(*renewedAt) > renewDeadline {
		return errNotLeading
	}
	return nil
}

func (l *lease) Identity() string { return l.identity }
func (l *lease) Describe() string { return l.name }
func (*lease) RecordEvent(string) {}

func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	current, err := l.client.Get(ctx, l.name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	if leaderOf(current) != l.identity {
		l.renewedAt.Store(nil)
	}
	if leaderOf(current) != "" {
		l.releasedAt = time.Time{}
	} else if l.releasedAt.IsZero() {
		l.releasedAt = time.Now()
	}
	l.seen.Store(current)
	record := resourcelock.LeaseSpecToLeaderElectionRecord(&current.Spec)
	raw, err := json.Marshal(record)
	return record, raw, err
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	sentAt := time.Now()
	created, err := l.client.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: l.name},
		Spec:       resourcelock.LeaderElectionRecordToLeaseSpec(&record),
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	l.seen.Store(created)
	l.renewedAt.Store(&sentAt)
	return nil
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	switch {
	case record.HolderIdentity != l.identity:
		return l.release(ctx, record)
	case leaderOf(l.seen.Load()) != l.identity:
		return l.acquire(ctx, record)
	}
	return l.renew(ctx, record)
}

func (l *lease) release(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	l.renewedAt.Store(nil)
	changed := l.seen.Load().DeepCopy()
	if leaderOf(changed) != l.identity {
		return nil // The elector has not noticed that another replica leads by now.
	}
	delete(changed.Annotations, annotationLeaderProblem)
	return l.write(ctx, changed, record)
}

func (l *lease) acquire(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	changed := l.seen.Load().DeepCopy()
	successor := changed.Annotations[annotationSuccessor]
	justReleased := leaderOf(changed) == "" && time.Since(l.releasedAt) < successorGrace
	if justReleased && successor != "" && successor != l.identity {
		return errLeftForSuccessor
	}
	delete(changed.Annotations, annotationLeaderProblem)
	delete(changed.Annotations, annotationSuccessor)
	return l.write(ctx, changed, record)
}

// renew outlasts the elector's deadline while the API server is down. If the leader exited instead, every replica
// would have to wait for the Lease to expire once the server was back. Meanwhile checkLeading stops cloud writes.
func (l *lease) renew(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.write(ctx, l.withProblem(l.seen.Load()), record)
	if !kube.Unavailable(err) {
		return err
	}
	for {
		current, getErr := kube.RetryWhileUnavailable(l.running, func() (*coordinationv1.Lease, error) {
			return l.client.Get(l.running, l.name, metav1.GetOptions{})
		})
		if getErr != nil {
			return getErr
		}
		if leaderOf(current) != l.identity {
			l.renewedAt.Store(nil)
			return errNotLeading
		}
		record.RenewTime = metav1.Now()
		err = l.write(l.running, l.withProblem(current), record)
		if !kube.Unavailable(err) && !apierrors.IsConflict(err) {
			return err
		}
		select {
		case <-l.running.Done():
			return err
		case <-time.After(retryPeriod):
		}
	}
}

// withProblem returns a copy that shows the leader's problem. A leader that has none needs no successor.
func (l *lease) withProblem(object *coordinationv1.Lease) *coordinationv1.Lease {
	changed := object.DeepCopy()
	problem := ptr.Deref(l.problem.Load(), "")
	if problem != changed.Annotations[annotationLeaderProblem] {
		delete(changed.Annotations, annotationLeaderProblem)
		delete(changed.Annotations, annotationSuccessor)
	}
	if problem != "" {
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, annotationLeaderProblem, problem)
	}
	return changed
}

func (l *lease) write(
	ctx context.Context, changed *coordinationv1.Lease, record resourcelock.LeaderElectionRecord,
) error {
	changed.Spec = resourcelock.LeaderElectionRecordToLeaseSpec(&record)
	sentAt := time.Now()
	written, err := l.client.Update(ctx, changed, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	l.seen.Store(written)
	if record.HolderIdentity == l.identity {
		l.renewedAt.Store(&sentAt)
	}
	return nil
}

// offerToSucceed names this replica the successor, if the leader still has that problem and no successor.
func (l *lease) offerToSucceed(ctx context.Context, problem string) error {
	for {
		current, err := l.client.Get(ctx, l.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if current.Annotations[annotationLeaderProblem] != problem || current.Annotations[annotationSuccessor] != "" {
			return nil
		}
		current.Annotations[annotationSuccessor] = l.identity
		_, err = l.client.Update(ctx, current, metav1.UpdateOptions{})
		if !apierrors.IsConflict(err) {
			return err
		}
	}
}
