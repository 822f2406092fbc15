package externalip

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/controllers/pool"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/internal/probe"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
)

var errCrashed = errors.New("the operator has crashed")

// life is the operator from one start to its crash. An object is reconciled only when one of its controller's own
// watches names it, or when it has asked to be.
type life struct {
	*Reconciler
	caller string
	dead   atomic.Bool
	stop   context.CancelFunc

	cache       *laggingCache
	controllers []*controller
	sweeper     *orphan.Sweeper
	sweptAt     time.Time
}

// controller is a reconciler and its work queue, of which watches use only Add.
type controller struct {
	kube.Queue
	reconcile.Reconciler
	// kind is the one that it reconciles.
	kind client.Object

	mu  sync.Mutex
	due map[string]time.Time
}

func (c *controller) Add(request reconcile.Request) { c.addAt(request.Name, time.Now()) }

func (c *controller) addAt(name string, at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due[name] = timing.Earliest(c.due[name], at)
}

// dueBy returns the names that are to be reconciled by a time.
func (c *controller) dueBy(deadline time.Time) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	later := func(name string) bool { return c.due[name].After(deadline) }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.due)), later)
}

func (m *model) restart() {
	if m.life != nil {
		m.life.dead.Store(true)
		m.life.stop()
	}
	m.lives++
	l := m.newLife()
	m.logf("%s starts", l.caller)
	var ctx context.Context
	ctx, l.stop = context.WithCancel(m.ctx)

	pools := &pool.Reconciler{
		Cluster: l.Cluster, ClusterID: clusterID, Timing: l.Timing, Cloud: l.Cloud, Inventory: l.Inventory,
		ReleaseAfter: l.ReleaseAfter,
	}
	m.addController(ctx, l, &v1alpha1.ExternalIPPool{}, pools, pools.Watches(l.cache))
	ips := m.addController(ctx, l, &v1alpha1.ExternalIP{}, l.Reconciler, l.Watches(l.cache))
	l.prober = probe.New(ctx, m.network.connect, func(name string) { ips.addAt(name, time.Now()) })
	m.follow(l.cache, nil) // Nothing runs before the cache has synced.

	m.mu.Lock()
	m.life = l
	m.mu.Unlock()
	go func() { _ = l.Inventory.Start(ctx) }()
	go func() { _ = l.Events.Start(ctx) }()
	synctest.Wait()
}

func (m *model) newLife() *life {
	l := &life{caller: fmt.Sprint("life-", m.lives), cache: newLaggingCache()}
	cloud, api := m.cloud(l.caller), &crashingClient{Cluster: m.cluster, model: m, life: l}
	m.must(kube.AddIndexes(m.ctx, l.cache, cloud.InstanceID))
	l.Reconciler = &Reconciler{
		Cluster:  kube.Cluster{Client: cachedClient{api}, Live: api, Events: kube.NewAnnouncer(m.events, scheme)},
		Settings: lifecycle.Settings{ClusterID: clusterID, Timing: timing.Default(), ReleaseAfter: m.releaseAfter},
		Cloud:    cloud,
	}
	l.Inventory = inventory.New(cloud, inventory.Options{ClusterID: clusterID, Timing: l.Timing, Limits: m.limits})
	l.sweeper = &orphan.Sweeper{
		Cluster: l.Cluster, Inventory: l.Inventory, Timing: l.Timing, ClusterID: clusterID,
		Policy: orphan.Report, Grace: 10 * time.Minute,
	}
	return l
}

func (m *model) addController(
	ctx context.Context, l *life, kind client.Object, reconciler reconcile.Reconciler, watches []source.Source,
) *controller {
	c := &controller{Reconciler: reconciler, kind: kind, due: map[string]time.Time{}}
	for _, watch := range watches {
		m.must(watch.Start(ctx, c))
		synctest.Wait() // It registers in the background, and the informers have no lock.
	}
	l.controllers = append(l.controllers, c)
	return c
}

// run lets time pass.
func (m *model) run(duration time.Duration) {
	const tick = 250 * time.Millisecond
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(tick) {
		synctest.Wait()
		if m.life.dead.Load() {
			m.restart()
		}
		l := m.life
		m.follow(l.cache, m.cacheLag)
		for _, c := range l.controllers {
			for _, name := range c.dueBy(time.Now()) {
				m.reconcile(l, c, name)
			}
		}
		if time.Since(l.sweptAt) >= l.Timing.Resync/2 {
			l.sweptAt = time.Now()
			if err := l.sweeper.Sweep(m.ctx); err != nil {
				m.logf("the sweep fails: %v", err)
			}
		}
	}
}

func (m *model) reconcile(l *life, c *controller, name string) {
	c.mu.Lock()
	delete(c.due, name)
	c.mu.Unlock()
	result, err := c.Reconcile(m.ctx, reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
	if !l.dead.Load() {
		m.must(err)
	}
	if !result.IsZero() {
		c.addAt(name, time.Now().Add(result.RequeueAfter))
	}
	m.follow(l.cache, m.cacheLag)
}

// expectNoMissedWakeUp reconciles the objects that nothing is about to wake, and expects them to change nothing.
func (m *model) expectNoMissedWakeUp() {
	l := m.life
	synctest.Wait()
	m.follow(l.cache, m.cacheLag)
	for _, c := range l.controllers {
		for _, name := range slices.Sorted(slices.Values(l.cache.kind(c.kind).store.ListKeys())) {
			dueSoon := slices.Contains(c.dueBy(time.Now().Add(l.Timing.Resync/4)), name)
			if l.dead.Load() || !l.cache.caughtUp() || dueSoon {
				continue
			}
			before := m.whatUsersSee()
			m.reconcile(l, c, name)
			m.ExpectWithOffset(1, m.whatUsersSee()).To(Equal(before), "nothing woke %s, which had work to do", name)
		}
	}
}

// whatUsersSee leaves out the records in a status, which may be tidied at any later time.
func (m *model) whatUsersSee() []string {
	seen := []string{fmt.Sprint(m.writes(), " writes to the cloud")}
	for _, ip := range m.ips() {
		seen = append(seen, fmt.Sprintf("%s for %q on %q, deleted=%t: %s",
			ip.Name, ip.Spec.NodeName, ip.Status.NodeName, ip.Deleting(), ready(&ip).Message))
	}
	return seen
}

// crashingClient counts the steps on the side of Kubernetes, and lets nothing of a crashed operator through.
type crashingClient struct {
	*memorycluster.Cluster
	model *model
	life  *life
}

func (c *crashingClient) write(do func() error) error {
	c.model.step(c.life)
	if c.life.dead.Load() {
		return errCrashed
	}
	err := do()
	c.model.step(c.life)
	return err
}

func (c *crashingClient) Create(ctx context.Context, o client.Object, options ...client.CreateOption) error {
	return c.write(func() error { return c.Cluster.Create(ctx, o, options...) })
}

func (c *crashingClient) Update(ctx context.Context, o client.Object, options ...client.UpdateOption) error {
	return c.write(func() error { return c.Cluster.Update(ctx, o, options...) })
}

func (c *crashingClient) Delete(ctx context.Context, o client.Object, options ...client.DeleteOption) error {
	return c.write(func() error { return c.Cluster.Delete(ctx, o, options...) })
}

func (c *crashingClient) Patch(ctx context.Context, o client.Object, p client.Patch, _ ...client.PatchOption) error {
	return c.write(func() error { return c.Cluster.Patch(ctx, o, p) })
}

func (c *crashingClient) Status() client.SubResourceWriter {
	return crashingStatus{c.Cluster.Status(), c}
}

type crashingStatus struct {
	client.SubResourceWriter
	client *crashingClient
}

func (s crashingStatus) Update(ctx context.Context, o client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.client.write(func() error {
		if ip, ok := o.(*v1alpha1.ExternalIP); ok {
			s.client.model.logf("  %s: %s", ip.Name, ready(ip).Message)
		}
		return s.SubResourceWriter.Update(ctx, o)
	})
}

// cachedClient reads from the cache, as a manager's client does.
type cachedClient struct{ *crashingClient }

func (c cachedClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	return c.life.cache.Get(ctx, key, into)
}

func (c cachedClient) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	return c.life.cache.List(ctx, into, options...)
}
