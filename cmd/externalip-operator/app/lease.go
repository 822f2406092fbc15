package app

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	// retryPeriod, which the elector stretches by up to 2.2, is how soon a standby sees a released lease.
	retryPeriod = time.Second
)

var errNotLeading = errors.New("this replica is no longer the leader")

// lease knows when it was last renewed. A manager learns that it has lost only at its next try, and a process
// that was frozen could write to the cloud before that.
type lease struct {
	resourcelock.Interface
	renewedAt atomic.Pointer[time.Time]
}

func newLease(config *rest.Config, namespace, name string) (*lease, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Timeout = renewDeadline / 2 // One hung request must not use up the deadline.
	leases, err := coordination.NewForConfig(config)
	return &lease{Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}, err
}

func (l *lease) configure(options *manager.Options) {
	options.LeaderElection, options.LeaderElectionReleaseOnCancel = true, true
	options.LeaderElectionResourceLockInterface = l
	options.LeaseDuration = new(leaseDuration)
	options.RenewDeadline = new(renewDeadline)
	options.RetryPeriod = new(retryPeriod)
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	sentAt := time.Now()
	err := l.Interface.Create(ctx, record)
	l.noteWrite(record, sentAt, err)
	return err
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	sentAt := time.Now()
	err := l.Interface.Update(ctx, record)
	l.noteWrite(record, sentAt, err)
	return err
}

func (l *lease) noteWrite(record resourcelock.LeaderElectionRecord, sentAt time.Time, err error) {
	if record.HolderIdentity != l.Identity() {
		l.renewedAt.Store(nil)
	} else if err == nil {
		l.renewedAt.Store(&sentAt)
	}
}

// Get also notices a lease that was given to another, as when somebody deletes it.
func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() {
		l.renewedAt.Store(nil)
	}
	return record, raw, err
}

// checkLeading returns an error unless this replica renewed the Lease recently enough to be sure of it.
func (l *lease) checkLeading() error {
	if renewedAt := l.renewedAt.Load(); renewedAt == nil || time.Since(*renewedAt) > renewDeadline {
		return errNotLeading
	}
	return nil
}
