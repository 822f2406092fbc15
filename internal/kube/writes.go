package kube

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Writes are a controller's own writes to one cluster-scoped kind, for as long as the cache may not show them. A
// decision made without them would make them again. The zero value has none.
//
// controller-runtime's option for reading one's own writes does not serve, since it ignores a write that ended in an
// error and may have landed all the same.
type Writes[T any, P Object[T]] struct {
	mu     sync.Mutex
	byName map[string]write
}

// write has either the resource version that it made, or the one that it was conditional on. A creation has none then.
type write struct {
	made, replaces string
	mayLandUntil   time.Time
}

// Saved notes an object as the API server has returned it.
func (w *Writes[T, P]) Saved(object P) {
	w.note(object.GetName(), write{made: object.GetResourceVersion()})
}

// Sent notes a write whose result is not known, with the cached object on which it was conditional, or the one that it
// creates. From mayLandUntil on, the API server is asked what came of it.
func (w *Writes[T, P]) Sent(old P, mayLandUntil time.Time) {
	w.note(old.GetName(), write{replaces: old.GetResourceVersion(), mayLandUntil: mayLandUntil})
}

func (w *Writes[T, P]) note(name string, last write) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byName == nil {
		w.byName = map[string]write{}
	}
	w.byName[name] = last
}

// Settle forgets the last write to an object once the cache shows what came of it, and reports whether none is left.
func (w *Writes[T, P]) Settle(ctx context.Context, cluster Cluster, name string, now time.Time) (bool, error) {
	w.mu.Lock()
	last, written := w.byName[name]
	w.mu.Unlock()
	if !written {
		return true, nil
	}
	if shown, err := w.isShown(ctx, cluster, name, last, now); err != nil || !shown {
		return false, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byName[name] != last {
		return false, nil
	}
	delete(w.byName, name)
	return true, nil
}

// SettleAll does that for every object.
func (w *Writes[T, P]) SettleAll(ctx context.Context, cluster Cluster, now time.Time) (bool, error) {
	w.mu.Lock()
	names := slices.Collect(maps.Keys(w.byName))
	w.mu.Unlock()
	for _, name := range names {
		if settled, err := w.Settle(ctx, cluster, name, now); !settled {
			return false, err
		}
	}
	return true, nil
}

func (*Writes[T, P]) isShown(
	ctx context.Context, cluster Cluster, name string, last write, now time.Time,
) (bool, error) {
	cached, err := Find[T, P](ctx, cluster.Client, name)
	switch {
	case err != nil:
		return false, err
	case last.made != "" && cached != nil:
		return !isOlder(cached.GetResourceVersion(), last.made), nil
	case last.replaces != "" && (cached == nil || isOlder(last.replaces, cached.GetResourceVersion())):
		return true, nil // The write made the next version, or it can no longer land.
	case now.Before(last.mayLandUntil):
		return false, nil
	}
	// An object that the cache lacks may be on its way, or may have come and gone.
	live, err := Find[T, P](ctx, cluster.Live, name)
	if live == nil || cached == nil {
		return live == nil && cached == nil, err
	}
	return !isOlder(cached.GetResourceVersion(), live.GetResourceVersion()), nil
}

func isOlder(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}
