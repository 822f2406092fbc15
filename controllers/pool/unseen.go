package pool

import (
	"context"
	"errors"
	"sync"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// unseenWrites are our writes to members that the cache may not show yet.
type unseenWrites struct {
	mu     sync.Mutex
	byName map[string]string
}

// unknown stands for the resource version of a write when only the API server can tell what came of it.
const unknown = ""

func (u *unseenWrites) add(name, written string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byName == nil {
		u.byName = map[string]string{}
	}
	u.byName[name] = written
}

// dropSeen forgets the writes that the cache shows, and reports whether that was all of them.
func (u *unseenWrites) dropSeen(ctx context.Context, cluster kube.Cluster) (bool, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for name, written := range u.byName {
		cached, err := kube.Find[v1alpha1.ExternalIP](ctx, cluster.Client, name)
		// An object that the cache lacks may be on its way, or may have come and gone.
		if cached == nil || written == unknown {
			live, liveErr := kube.Find[v1alpha1.ExternalIP](ctx, cluster.Live, name)
			err = errors.Join(err, liveErr)
			if err != nil || (live == nil) != (cached == nil) {
				return false, err
			}
			if live != nil {
				written = live.ResourceVersion
				u.byName[name] = written
			}
		}
		if cached != nil && kube.Behind(cached, written) {
			return false, nil
		}
		delete(u.byName, name)
	}
	return true, nil
}
