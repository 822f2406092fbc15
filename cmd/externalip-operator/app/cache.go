package app

import (
	"context"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// interruptibleCache works around a manager that is told to stop before its caches have synced: it spins until
// they do, which is for ever if the API server is down. Reads still wait for the sync.
type interruptibleCache struct {
	cache.Cache
	stopping context.Context
}

func newInterruptibleCache(stopping context.Context) cache.NewCacheFunc {
	return func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		inner, err := cache.New(config, options)
		return interruptibleCache{inner, stopping}, err
	}
}

func (c interruptibleCache) WaitForCacheSync(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.stopping, cancel)()
	return c.Cache.WaitForCacheSync(ctx) || c.stopping.Err() != nil
}
