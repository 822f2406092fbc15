package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// optionalKinds are those that the operator runs without. A controller asks Cluster.Kinds before it uses one.
var optionalKinds = []kube.Kind{kube.Claims, kube.Firewalls}

// kindPollInterval is how often the API server is asked for a kind that was absent at start-up.
const kindPollInterval = 10 * time.Second

// ErrKindAppeared ends a manager that started without a CRD which is now installed. It is no failure: watches and
// indexes are set up once, so the next process is the one to use the kind.
var ErrKindAppeared = errors.New("a CRD was installed")

// addOptionalKinds returns the kinds that are usable now, and starts their informers. It watches for the others.
func addOptionalKinds(ctx context.Context, mgr manager.Manager) (kube.Kinds, error) {
	usable := map[kube.Kind]bool{}
	watcher := &kindWatcher{live: mgr.GetAPIReader(), logger: mgr.GetLogger()}
	for _, kind := range optionalKinds {
		var err error
		ask := func() (bool, error) { return kind.Usable(ctx, watcher.live) }
		if usable[kind], err = kube.RetryWhileUnavailable(ctx, ask); err != nil {
			return kube.Kinds{}, fmt.Errorf("asking for the kind %s: %w", kind, err)
		}
		if !usable[kind] {
			watcher.logger.Info("Running without a kind whose CRD or RBAC rule is not installed", "kind", kind)
			watcher.absent = append(watcher.absent, kind)
			continue
		}
		if _, err := mgr.GetCache().GetInformerForKind(ctx, v1alpha1.GroupVersion.WithKind(string(kind))); err != nil {
			return kube.Kinds{}, err
		}
	}
	if usable[kube.Claims] {
		if _, err := mgr.GetCache().GetInformer(ctx, &corev1.Namespace{}); err != nil {
			return kube.Kinds{}, err
		}
	}
	return kube.Kinds{Claims: usable[kube.Claims], Firewalls: usable[kube.Firewalls]}, mgr.Add(watcher)
}

// kindWatcher stops the manager once an absent kind is usable.
type kindWatcher struct {
	live   client.Reader
	absent []kube.Kind
	logger logr.Logger
}

// NeedLeaderElection is false, since a standby must not take over with fewer kinds than the leader had.
func (*kindWatcher) NeedLeaderElection() bool { return false }

// Start runs until ctx ends or a kind appears.
func (w *kindWatcher) Start(ctx context.Context) error {
	for len(w.absent) > 0 {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(kindPollInterval):
		}
		for _, kind := range w.absent {
			// An error is an outage of the API server, which the informers report.
			if usable, _ := kind.Usable(ctx, w.live); usable {
				w.logger.Info("Restarting to use a kind that is now installed", "kind", kind)
				return ErrKindAppeared
			}
		}
	}
	return nil
}
